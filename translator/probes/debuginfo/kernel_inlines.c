// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The inlined copies of a kernel function that also has code of its own. Walking all of the
 * kernel's DWARF takes seconds, and even opening it costs more than the rest of a start. So only
 * the function's own unit is searched, unless it comes from a header, and the answer is cached.
 */
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"

#define COPIES_FORMAT 0x3230736569706f63 /* "copies02" */
/* A wildcard that matches more functions is not searched. */
#define MAX_FUNCTIONS 256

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

/* The first entry says only whether the list is incomplete. */
static bool load(struct binary *kernel, const char *path, struct kernel_copies *ret)
{
	AUTO(cache_entry_unmap) struct cache_entry cache_entry = { 0 };

	if (!cache_entry_map(AT_FDCWD, path, COPIES_FORMAT, &cache_entry) ||
	    cache_entry.size < sizeof(struct saved_copy))
		return false;

	const struct saved_copy *saved = cache_entry.data;
	*ret = (struct kernel_copies){ .is_incomplete = saved->die };
	for (size_t i = 1; i < cache_entry.size / sizeof(*saved); i++) {
		if (!restore(kernel, saved + i, &ret->all))
			return false;
	}
	return true;
}

static void save(const char *path, struct kernel_copies *copies)
{
	AUTO(buffer_release) struct buffer contents = { 0 };

	buffer_add(&contents, &(struct saved_copy){ .die = copies->is_incomplete },
		   sizeof(struct saved_copy));
	VEC_FOR_EACH(copy, &copies->all) {
		struct saved_copy saved = { dwarf_dieoffset(&copy->die),
					    dwarf_dieoffset(&copy->function) };

		buffer_add(&contents, &saved, sizeof(saved));
	}
	cache_entry_save(AT_FDCWD, path, COPIES_FORMAT, &contents);
}

static symbol_list find_functions(struct binary *kernel, const char *pattern)
{
	struct symbol_range range =
		symbols_starting(&kernel->symbols, pattern, strcspn(pattern, "*?["));
	symbol_list functions = { 0 };

	VEC_FOR_EACH(symbol, &range) {
		const char *name = symbol_name(&kernel->symbols, symbol);
		size_t length;

		if ((symbol->flags & (SYMBOL_IS_CODE | SYMBOL_IS_FREED)) != SYMBOL_IS_CODE ||
		    symbol_variant(name, &length) == VARIANT_COLD)
			continue;

		AUTO(freep) char *stem = xasprintf("%.*s", (int)length, name);
		if (glob_matches(pattern, stem))
			VEC_PUSH_IN(&kernel->probes->arena, &functions, symbol);
		if (functions.count > MAX_FUNCTIONS)
			break;
	}
	return functions;
}

/* Only clang builds kernels with link-time optimisation. */
static bool may_be_inlined_anywhere(struct binary *kernel, Dwarf_Die *function)
{
	return !source_is_by_gcc(function) ||
	       glob_matches("*.h", source_file_of(kernel, function) ?: "");
}

static struct kernel_copies search(struct binary *kernel, const char *pattern)
{
	symbol_list functions = find_functions(kernel, pattern);
	struct table declarations = { 0 }, searched = { 0 };
	struct source_filter filter = { .name = is_glob(pattern) ? NULL : pattern,
					.wants_inlined = true,
					.declarations = &declarations };
	struct kernel_copies copies = { 0 };
	VEC(Dwarf_Die) units = { 0 };
	bool needs_all = false;

	if (is_glob(pattern) && functions.count > MAX_FUNCTIONS)
		return (struct kernel_copies){ .is_incomplete = true };
	VEC_FOR_EACH(symbol, &functions) {
		struct instance own;
		Dwarf_Die unit;

		/* One that is inlined anywhere in its unit is described by way of an origin. */
		if (!source_function_at(kernel, (*symbol)->address, &own) ||
		    (!dwarf_hasattr(&own.die, DW_AT_abstract_origin) &&
		     source_is_by_gcc(&own.die)) ||
		    !dwarf_diecu(&own.die, &unit, NULL, NULL))
			continue;
		needs_all |= may_be_inlined_anywhere(kernel, &own.die);
		source_want(&declarations, &own.die);
		if (!table_put(&searched, (void *)&unit.addr, sizeof(void *), kernel))
			VEC_PUSH_IN(&kernel->probes->arena, &units, unit);
	}
	if (needs_all && filter.name) {
		copies.all = source_find(kernel, &filter);
	} else {
		VEC_FOR_EACH(unit, &units)
			source_find_in_unit(kernel, unit, &filter, &copies.all);
		copies.is_incomplete = needs_all;
	}
	table_release(&declarations, NULL);
	table_release(&searched, NULL);
	return copies;
}

bool kernel_copies_of(struct binary *kernel, const char *pattern, struct kernel_copies *ret)
{
	const char *path = strchr(pattern, '/') ?
				   NULL :
				   kernel_cache_path(kernel, arena_printf(&kernel->probes->arena,
									  "copies-%s", pattern));

	if (load(kernel, path, ret))
		return true;
	*ret = (struct kernel_copies){ 0 };
	if (binary_load_dwarf(kernel, NULL))
		return false;
	*ret = search(kernel, pattern);
	save(path, ret);
	return true;
}
