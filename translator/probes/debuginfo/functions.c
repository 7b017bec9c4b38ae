// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/debuginfo/functions.h"

#include "translator/object/elf/demangle.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/debuginfo/wrappers.h"
#include "translator/probes/types/die.h"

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

const char *source_path_of(struct binary *binary, Dwarf_Die *die)
{
	Dwarf_Die unit;
	const char *path = die_declared_file(die, &unit);

	return path ? path_in_unit(binary, &unit, path) : NULL;
}

const char *source_file_of(struct binary *binary, Dwarf_Die *die)
{
	Dwarf_Die unit;

	return binary->probes->request->called_as_stap ? die_declared_file(die, &unit) :
							 source_path_of(binary, die);
}

Dwarf_Die source_declaration(Dwarf_Die *die)
{
	Dwarf_Die declaration = *die;
	Dwarf_Attribute link;

	for (u32 depth = 0; depth < MAX_DIE_DEPTH; depth++) {
		if (!dwarf_formref_die(dwarf_attr(&declaration, DW_AT_abstract_origin, &link) ?:
					       dwarf_attr(&declaration, DW_AT_specification, &link),
				       &declaration))
			break;
	}
	return declaration;
}

bool source_is_by_gcc(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) &&
	       !strncmp(die_text(&unit, DW_AT_producer) ?: "", "GNU ", 4);
}

/* gcc gives them the coroutine's own name. */
static bool resumes_coroutine(Dwarf_Die *die)
{
	Dwarf_Die declaration = source_declaration(die), first;

	return dwarf_hasattr(&declaration, DW_AT_artificial) &&
	       !dwarf_child(&declaration, &first) &&
	       !strcmp(dwarf_diename(&first) ?: "", "frame_ptr");
}

static bool is_wrapped_by(Dwarf_Die *copy, const char *wrapper)
{
	AUTO(freep) char *wrapped = wrapped_name(wrapper);
	const char *own = wrapped ? source_linkage_name(copy) : NULL;
	AUTO(freep)
	char *outer = own ? demangle(wrapped) : NULL, *inner = own ? demangle(own) : NULL;

	return outer && inner && !strcmp(outer, inner);
}

bool source_continues_call(Dwarf_Die *copy, Dwarf_Die *caller)
{
	const char *outer = source_linkage_name(caller) ?: "";
	u64 line = die_number(copy, DW_AT_call_line, 0);

	if (resumes_coroutine(copy) || is_wrapped_by(copy, outer))
		return true;
	if (source_declaration(copy).addr != source_declaration(caller).addr)
		return false;
	if ((*(dwarf_diename(copy) ?: "") == '~' || is_structor(outer)) && !is_base_structor(outer))
		return true;
	/* It calls the part from where the function is declared. A lambda has no such line. */
	return source_is_by_gcc(copy) &&
	       (!line || (line == die_number(copy, DW_AT_decl_line, line) &&
			  (!dwarf_hasattr_integrate(copy, DW_AT_decl_column) ||
			   die_number(copy, DW_AT_call_column, 0) ==
				   die_number(copy, DW_AT_decl_column, 0))));
}

bool source_is_part(struct binary *binary, const struct instance *instance)
{
	const struct symbol *symbol =
		instance_is_inlined(instance) ?
			NULL :
			symbols_function_at(&binary->symbols, instance->entry);
	size_t length;

	return symbol &&
	       (symbol_variant(symbol_name(&binary->symbols, symbol), &length) > VARIANT_CLONE ||
		wrapper_forwards(binary, symbol));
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

void source_want(struct table *declarations, Dwarf_Die *die)
{
	Dwarf_Die declaration = source_declaration(die);

	table_put(declarations, (void *)&declaration.addr, sizeof(void *), declarations);
}

static bool is_listed(const struct table *declarations, Dwarf_Die *die)
{
	if (!declarations || !declarations->count)
		return false;

	Dwarf_Die declaration = source_declaration(die);
	return table_get(declarations, (void *)&declaration.addr, sizeof(void *));
}

static bool is_wanted(struct walk *walk, Dwarf_Die *die)
{
	const struct source_filter *filter = walk->filter;

	return ((filter->name && source_name_matches(walk->binary, filter->name, die)) ||
		is_listed(filter->declarations, die)) &&
	       (!filter->file || path_matches(filter->file, source_path_of(walk->binary, die)));
}

/* caller is NULL for the function itself. */
static void consider(struct walk *walk, Dwarf_Die *die, Dwarf_Die *caller, Dwarf_Die *function)
{
	struct instance instance = { .die = *die, .function = *function };

	if (is_wanted(walk, die) && source_entry_of(walk->binary, die, &instance.entry) &&
	    (walk->filter->wants_pieces || !caller || !source_continues_call(die, caller)))
		VEC_PUSH_IN(&walk->binary->probes->arena, &walk->found, instance);
}

static void walk_inlined(struct walk *walk, Dwarf_Die *block, Dwarf_Die *caller,
			 Dwarf_Die *function, u32 depth)
{
	DIE_FOR_EACH_CHILD(child, block) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine)
			consider(walk, &child, caller, function);
		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    depth < MAX_DIE_DEPTH)
			walk_inlined(walk, &child, tag == DW_TAG_lexical_block ? caller : &child,
				     function, depth + 1);
	}
}

static int walk_function(Dwarf_Die *function, void *arg)
{
	struct walk *walk = arg;
	struct object_address entry;

	if (!die_has_code(function) || !source_entry_of(walk->binary, function, &entry))
		return DWARF_CB_OK;
	if (walk->filter->wants_functions)
		consider(walk, function, NULL, function);
	if (walk->filter->wants_inlined)
		walk_inlined(walk, function, function, function, 0);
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

/* Returns whether it has found a function. Namespaces and classes hold code without saying so. */
static bool descend_to(Dwarf_Die *parent, Dwarf_Addr pc, u32 depth, struct instance *ret)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);
		bool holds = die_has_code(&child) && dwarf_haspc(&child, pc) > 0;

		if (holds && tag == DW_TAG_subprogram)
			ret->function = child;
		if (holds && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
			ret->die = child;

		/* A lambda's code may be described inside the function that defines it. */
		bool is_below = depth < MAX_DIE_DEPTH && descend_to(&child, pc, depth + 1, ret);
		if (holds || is_below)
			return true;
	}
	return false;
}

bool source_instance_at(struct binary *binary, struct object_address address, struct instance *ret)
{
	struct instance found = { .entry = address };
	Dwarf_Die unit;

	if (!source_unit_at(binary, address, &unit) ||
	    !descend_to(&unit, binary_to_dwarf(binary, address), 0, &found) || !found.function.addr)
		return false;
	source_entry_of(binary, &found.die, &found.entry);
	*ret = found;
	return true;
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

	if (binary->target.kind != TARGET_KERNEL || !data || !name || is_glob(name) ||
	    strlen(name) < MIN_POOLED_NAME)
		return true;
	return memmem(data->d_buf, data->d_size, name, strlen(name) + 1);
}

/* Returns whether any unit has that path. */
static bool walk_units(struct walk *walk, const char *path)
{
	Dwarf_CU *cursor = NULL;
	bool has_any = false;
	Dwarf_Die unit;

	while (die_next_unit(&walk->binary->dwarf, &cursor, &unit)) {
		if (path && !path_matches(path, source_unit_path(walk->binary, &unit)))
			continue;
		dwarf_getfuncs(&unit, walk_function, walk, 0);
		has_any = true;
	}
	return has_any;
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
	bool has_unit = binary->target.kind == TARGET_KERNEL && suffix && !strcmp(suffix, ".c") &&
			walk_units(&walk, filter->file);
	if (!walk.found.count && !(has_unit && filter->declarations && filter->declarations->count))
		walk_units(&walk, NULL);
	return walk.found;
}

static bool find_call_site(Dwarf_Die *parent, Dwarf_Addr return_pc, u32 depth, Dwarf_Die *ret)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		bool is_gnu = dwarf_tag(&child) == DW_TAG_GNU_call_site;
		Dwarf_Attribute attribute;
		Dwarf_Addr pc;

		if (!is_gnu && dwarf_tag(&child) != DW_TAG_call_site) {
			if (depth < MAX_DIE_DEPTH &&
			    find_call_site(&child, return_pc, depth + 1, ret))
				return true;
		} else if (!dwarf_formaddr(dwarf_attr(&child,
						      is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
						      &attribute),
					   &pc) &&
			   pc == return_pc) {
			*ret = child;
			return true;
		}
	}
	return false;
}

bool call_site_at(struct binary *binary, struct object_address end, struct instance *ret_caller,
		  Dwarf_Die *ret)
{
	const struct symbol *symbol =
		symbols_function_at(&binary->symbols, OBJECT_ADDRESS(end.value - 1));

	return symbol && source_function_at(binary, symbol->address, ret_caller) &&
	       find_call_site(&ret_caller->die, binary_to_dwarf(binary, end), 0, ret);
}
