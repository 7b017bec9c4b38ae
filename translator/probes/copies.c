// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The inlined copies of a kernel function that also has code of its own. Walking all of the
 * kernel's DWARF takes seconds, and even opening it costs more than the rest of a start. So only
 * the function's own unit is searched, unless it comes from a header, and the answer is cached.
 */
#include "translator/probes/die.h"
#include "translator/probes/source.h"

#define COPIES_FORMAT 0x3130736569706f63 /* "copies01" */

struct saved_copy {
	Dwarf_Off die, function;
};

static bool restore(struct binary *kernel, const struct saved_copy *saved, instance_list *to)
{
	struct instance copy;

	if (binary_load_dwarf(kernel, NULL) ||
	    !dwarf_offdie(kernel->dwarf.dwarf, saved->die, &copy.die) ||
	    !dwarf_offdie(kernel->dwarf.dwarf, saved->function, &copy.function) ||
	    dwarf_tag(&copy.die) != DW_TAG_inlined_subroutine ||
	    !source_entry_of(kernel, &copy.die, &copy.entry))
		return false;
	VEC_PUSH_IN(&kernel->probes->arena, to, copy);
	return true;
}

/* The first entry is empty, so that the file never is. */
static bool load(struct binary *kernel, const char *path, instance_list *ret)
{
	AUTO(cached_unmap) struct cached cached = { 0 };

	if (!cached_map(path, COPIES_FORMAT, &cached))
		return false;
	for (size_t i = 1; i < cached.size / sizeof(struct saved_copy); i++) {
		if (!restore(kernel, (const struct saved_copy *)cached.data + i, ret))
			return false;
	}
	return true;
}

static void save(const char *path, instance_list *copies)
{
	AUTO(buffer_release) struct buffer contents = { 0 };

	buffer_add(&contents, &(struct saved_copy){ 0 }, sizeof(struct saved_copy));
	VEC_FOR_EACH(copy, copies) {
		struct saved_copy saved = { dwarf_dieoffset(&copy->die),
					    dwarf_dieoffset(&copy->function) };

		buffer_add(&contents, &saved, sizeof(saved));
	}
	cached_save(path, COPIES_FORMAT, &contents);
}

static instance_list search(struct binary *kernel, const char *name)
{
	struct symbol_range range = symbols_starting(&kernel->symbols, name, strlen(name));
	struct source_filter filter = { .name = name, .wants_inlined = true };
	instance_list copies = { 0 };
	VEC(Dwarf_Die) units = { 0 };

	VEC_FOR_EACH(symbol, &range) {
		struct instance own;
		Dwarf_Die unit;
		size_t length;

		/* One that is inlined anywhere in its unit is described by way of an origin. */
		symbol_variant(symbol_name(&kernel->symbols, symbol), &length);
		if (length != strlen(name) || !(symbol->flags & SYMBOL_IS_CODE) ||
		    !source_function_at(kernel, symbol->address, &own) ||
		    !dwarf_hasattr(&own.die, DW_AT_abstract_origin) ||
		    !dwarf_diecu(&own.die, &unit, NULL, NULL))
			continue;
		if (glob_matches("*.h", source_file_of(kernel, &own.die) ?: ""))
			return source_find(kernel, &filter);
		VEC_PUSH_IN(&kernel->probes->arena, &units, unit);
	}
	VEC_FOR_EACH(unit, &units)
		source_find_in_unit(kernel, unit, &filter, &copies);
	return copies;
}

instance_list kernel_copies_of(struct binary *kernel, const char *name)
{
	const char *path =
		kernel_cache_path(kernel, arena_printf(&kernel->probes->arena, "copies-%s", name));
	instance_list copies = { 0 };

	if (load(kernel, path, &copies))
		return copies;
	if (binary_load_dwarf(kernel, NULL))
		return (instance_list){ 0 };
	copies = search(kernel, name);
	save(path, &copies);
	return copies;
}
