// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/source.h"

#include "translator/object/demangle.h"
#include "translator/probes/abi.h"
#include "translator/probes/die.h"

/* Shorter names may be stored in the DIE itself. */
#define MIN_POOLED_NAME 8

bool source_unit_at(struct binary *binary, struct object_address address, Dwarf_Die *ret)
{
	Dwarf_Addr pc = binary_to_dwarf(binary, address);
	bool found = dwarf_addrdie(binary->dwarf.dwarf, pc, ret);
	Dwarf_CU *cursor = NULL;

	/* clang writes no .debug_aranges. */
	while (!found && die_next_own_unit(binary->dwarf.dwarf, &cursor, ret))
		found = dwarf_haspc(ret, pc) > 0;
	if (found)
		split_dwarf_resolve(&binary->dwarf, ret);
	return found;
}

static const char *path_in_unit(struct binary *binary, Dwarf_Die *unit, const char *path)
{
	const char *folder = die_text(unit, DW_AT_comp_dir);

	if (path[0] == '/' || !folder || folder[0] != '/')
		return path;
	return arena_printf(&binary->probes->arena, "%s/%s", folder,
			    strncmp(path, "./", 2) ? path : path + 2);
}

const char *source_unit_path(struct binary *binary, Dwarf_Die *unit)
{
	return path_in_unit(binary, unit, dwarf_diename(unit) ?: "");
}

const char *source_file_of(struct binary *binary, Dwarf_Die *die)
{
	Dwarf_Die unit;
	const char *path = die_declared_file(die, &unit);

	return path ? path_in_unit(binary, &unit, path) : NULL;
}

static const char *linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

const char *source_name_of(struct binary *binary, Dwarf_Die *die)
{
	const char *mangled = linkage_name(die);
	AUTO(freep) char *readable = mangled ? demangle_bare(mangled) : NULL;

	return readable		  ? arena_strdup(&binary->probes->arena, readable) :
	       dwarf_diename(die) ?:
				    "?";
}

bool mangled_name_matches(const char *pattern, const char *mangled)
{
	if (mangled[0] != '_' || (mangled[1] != 'Z' && mangled[1] != 'R'))
		return false;

	/* Demangling is slow, and an identifier is spelled out in the mangled name. */
	const char *last = strrchr(pattern, ':') ? strrchr(pattern, ':') + 1 : pattern;
	if (!strpbrk(last, "*?[(<>{~ ") && !strstr(last, "operator") && !strstr(mangled, last))
		return false;

	AUTO(freep)
	char *readable = strchr(pattern, '(') ? demangle(mangled) : demangle_bare(mangled);
	AUTO(freep) char *instance = xasprintf("%s<*>", pattern);
	for (const char *name = readable; name;) {
		if (glob_matches(pattern, name) || glob_matches(instance, name))
			return true;
		name += strcspn(name, ":(");
		name = !strncmp(name, "::", 2) ? name + 2 : NULL;
	}
	return false;
}

bool source_entry_of(struct binary *binary, Dwarf_Die *die, struct object_address *ret)
{
	Dwarf_Addr base, entry, end;
	struct span code;

	if (dwarf_entrypc(die, &entry) && dwarf_ranges(die, 0, &base, &entry, &end) <= 0)
		return false;
	return elf_file_code_span(binary->dwarf.file, LINK_ADDRESS(entry), 1, &code) &&
	       binary_from_dwarf(binary, entry, ret);
}

struct walk {
	struct binary *binary;
	const struct source_filter *filter;
	instance_list found;
};

static bool is_wanted(struct walk *walk, Dwarf_Die *die)
{
	const struct source_filter *filter = walk->filter;
	const char *name = dwarf_diename(die);

	if (!name || !glob_matches(filter->name, name)) {
		const char *mangled = binary_is_user(walk->binary) ? linkage_name(die) : NULL;

		if (!mangled || (!glob_matches(filter->name, mangled) &&
				 !mangled_name_matches(filter->name, mangled)))
			return false;
	}
	return !filter->file || path_matches(filter->file, source_file_of(walk->binary, die));
}

static void consider(struct walk *walk, Dwarf_Die *die, Dwarf_Die *function)
{
	struct instance instance = { .die = *die, .function = *function };

	if (is_wanted(walk, die) && source_entry_of(walk->binary, die, &instance.entry))
		VEC_PUSH_IN(&walk->binary->probes->arena, &walk->found, instance);
}

static void walk_inlined(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *function, u32 depth)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine)
			consider(walk, &child, function);
		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    depth < MAX_DIE_DEPTH)
			walk_inlined(walk, &child, function, depth + 1);
	}
}

static int walk_function(Dwarf_Die *function, void *arg)
{
	struct walk *walk = arg;
	struct object_address entry;

	if (!die_has_code(function) || !source_entry_of(walk->binary, function, &entry))
		return DWARF_CB_OK;
	if (walk->filter->wants_functions)
		consider(walk, function, function);
	if (walk->filter->wants_inlined)
		walk_inlined(walk, function, function, 0);
	return DWARF_CB_OK;
}

static int index_function(Dwarf_Die *function, void *arg)
{
	struct binary *binary = arg;
	struct object_address entry;

	if (die_has_code(function) && source_entry_of(binary, function, &entry))
		table_put(&binary->functions, &entry, sizeof(entry),
			  arena_memdup(&binary->probes->arena, function, sizeof(*function)));
	return DWARF_CB_OK;
}

static bool function_at(struct binary *binary, struct object_address address, struct instance *ret)
{
	Dwarf_Die unit, *function = table_get(&binary->functions, &address, sizeof(address));

	if (!function && source_unit_at(binary, address, &unit) &&
	    !table_put(&binary->searched_units, &unit.addr, sizeof(unit.addr), binary)) {
		dwarf_getfuncs(&unit, index_function, binary, 0);
		function = table_get(&binary->functions, &address, sizeof(address));
	}
	if (function)
		*ret = (struct instance){ *function, *function, address };
	return function;
}

bool source_function_at(struct binary *binary, struct object_address address, struct instance *ret)
{
	u32 padding = binary_is_user(binary) ? 0 : binary_abi(binary)->ftrace_padding;

	return function_at(binary, address, ret) ||
	       (padding && function_at(binary, OBJECT_ADDRESS(address.value + padding), ret));
}

/* Walking the kernel's DWARF takes seconds, and searching its names a millisecond. */
static bool may_have_name(struct binary *binary, const char *name)
{
	Elf_Scn *section = elf_file_section(binary->dwarf.file, ".debug_str");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (binary->target.kind != TARGET_KERNEL || !data || is_glob(name) ||
	    strlen(name) < MIN_POOLED_NAME)
		return true;
	return memmem(data->d_buf, data->d_size, name, strlen(name) + 1);
}

static void walk_units(struct walk *walk, const char *path)
{
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (die_next_unit(&walk->binary->dwarf, &cursor, &unit)) {
		if (!path || path_matches(path, source_unit_path(walk->binary, &unit)))
			dwarf_getfuncs(&unit, walk_function, walk, 0);
	}
}

void source_find_in_unit(struct binary *binary, Dwarf_Die *unit, const struct source_filter *filter,
			 instance_list *to)
{
	struct walk walk = { .binary = binary, .filter = filter, .found = *to };

	dwarf_getfuncs(unit, walk_function, &walk, 0);
	*to = walk.found;
}

instance_list source_find(struct binary *binary, const struct source_filter *filter)
{
	struct walk walk = { .binary = binary, .filter = filter };
	const char *suffix = filter->file ? strrchr(filter->file, '.') : NULL;

	if (!may_have_name(binary, filter->name))
		return walk.found;
	/* Few of the kernel's C files are included by others. */
	if (binary->target.kind == TARGET_KERNEL && suffix && !strcmp(suffix, ".c"))
		walk_units(&walk, filter->file);
	if (!walk.found.count)
		walk_units(&walk, NULL);
	return walk.found;
}
