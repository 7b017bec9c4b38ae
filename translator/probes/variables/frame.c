// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A function's parameters and locals. At a kernel function's entry, the calling convention locates
 * the parameters by their types in BTF, unless the compiler was free to depart from it. Otherwise
 * they come from DWARF.
 */
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/go_frame.h"
#include "translator/probes/variables/parameters.h"

#define MAX_LISTED_LINES 8
#define MAX_BANNER_SIZE 4096

/* BTF keeps one function of each name, and does not say which. */
static bool has_same_name(const struct binary *binary, const struct symbol *symbol)
{
	const char *name = symbol_name(&binary->symbols, symbol);
	size_t length = strlen(name);
	struct symbol_range range = symbols_starting(&binary->symbols, name, length);

	VEC_FOR_EACH(other, &range) {
		const char *other_name = symbol_name(&binary->symbols, other);
		size_t source_length;

		if (other_name[length] > '.')
			break;
		if (other != symbol && (other->flags & SYMBOL_IS_CODE) &&
		    symbol_variant(other_name, &source_length) <= VARIANT_CLONE &&
		    source_length == length)
			return true;
	}
	return false;
}

/* clang changes a static function's parameters and result, and leaves it its name. */
static bool may_be_changed_by_clang(struct probe_scope *scope)
{
	struct probes *probes = scope->probes;

	if (scope->symbol->flags & SYMBOL_IS_GLOBAL || probes->host->system)
		return false;
	if (!probes->kernel_banner) {
		AUTO(buffer_release) struct buffer banner = { 0 };
		AUTO(closep) int fd = opener_open(&direct_opener, "/proc/version");

		if (fd >= 0)
			buffer_read_fd(&banner, fd, MAX_BANNER_SIZE);
		probes->kernel_banner = arena_strdup(&probes->arena, buffer_text(&banner));
	}
	return strstr(probes->kernel_banner, "clang version");
}

/* NULL unless BTF describes this very function as it is called; then *why says what is amiss. */
static const struct btf_type *btf_prototype(struct probe_scope *scope, const char **why)
{
	struct binary *binary = scope->binary;

	*why = NULL;
	if (!scope->is_ftrace || binary_load_btf(binary, NULL))
		return NULL;
	if (!symbol_is_plain(binary, scope->symbol)) {
		*why = "the compiler has changed this function's parameters";
		return NULL;
	}
	if (has_same_name(binary, scope->symbol)) {
		*why = "several functions have this name";
		return NULL;
	}
	if (may_be_changed_by_clang(scope) && !binary_load_dwarf(binary, NULL))
		return NULL;
	*why = "BTF does not describe this function";
	return btf_table_prototype(&binary->btf, symbol_name(&binary->symbols, scope->symbol));
}

static void add_btf_parameters(struct probe_scope *scope, const struct btf_type *prototype)
{
	struct type_source *types = scope->binary->btf_types;
	struct convention convention = convention_start(scope->binary, CONVENTION_C,
							type_from_btf(types, prototype->type));

	for (u32 i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = btf_params(prototype) + i;
		struct variable variable = {
			.name = btf_table_name(types->btf, parameter->name_off),
			.role = ROLE_PARAMETER,
			.type = type_from_btf(types, parameter->type),
		};

		variable.problem = convention_next(&convention, variable.type, &variable.location);
		if (variable.name)
			scope_add(scope, variable);
	}
}

/* ftrace's padding changes no register that the function reads. */
static bool find_function(struct probe_scope *scope)
{
	if (!source_function_at(scope->binary, scope->address, &scope->instance))
		return false;
	scope->address = scope->is_ftrace ? scope->instance.entry : scope->address;
	return true;
}

/* -g1 and -gline-tables-only name the functions, and describe no type or variable. */
static bool has_only_names(Dwarf_Die *function)
{
	Dwarf_Die origin = *function, unit;

	die_follow(function, DW_AT_abstract_origin, &origin);
	if (dwarf_hasattr_integrate(function, DW_AT_prototyped) ||
	    !dwarf_diecu(&origin, &unit, NULL, NULL))
		return false;
	if (dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
		return true;
	if (dwarf_hasattr_integrate(function, DW_AT_type) || dwarf_srclang(&unit) == DW_LANG_Go)
		return false;
	DIE_FOR_EACH_CHILD(child, &origin) {
		if (dwarf_hasattr_integrate(&child, DW_AT_type))
			return false;
	}
	DIE_FOR_EACH_CHILD(child, &unit) {
		if (dwarf_hasattr(&child, DW_AT_byte_size) ||
		    dwarf_tag(&child) == DW_TAG_imported_unit)
			return false;
	}
	return true;
}

/* Returns NULL, or why DWARF does not describe the function. */
static const char *find_instance(struct probe_scope *scope)
{
	struct binary *binary = scope->binary;
	struct error error;
	Dwarf_Die unit;

	if (!scope->instance.die.addr && binary_load_dwarf(binary, &error))
		return arena_strdup(&scope->probes->arena, error.message);
	if (scope->instance.die.addr || find_function(scope))
		return has_only_names(&scope->instance.die) ?
			       "the debug info has this function's name and lines, and no variables" :
			       NULL;
	return (source_unit_at(binary, scope->address, &unit) ? split_dwarf_resolve(&binary->dwarf, &unit) : NULL) ?:
		       "the debug info does not describe this function";
}

bool frame_find_description(struct probe_scope *scope, const struct btf_type **ret_prototype)
{
	const char *why;

	*ret_prototype = btf_prototype(scope, &why);

	const char *missing_reason = *ret_prototype ? NULL : find_instance(scope);
	if (missing_reason)
		scope->missing_reason = why ? arena_printf(&scope->probes->arena, "%s, and %s", why,
							   missing_reason) :
					      missing_reason;
	return !missing_reason;
}

/* The child of an instance that stands for a parameter of its origin. */
static bool find_concrete(Dwarf_Die *instance, Dwarf_Die *abstract, Dwarf_Die *ret)
{
	DIE_FOR_EACH_CHILD(child, instance) {
		Dwarf_Die origin;

		if (die_follow(&child, DW_AT_abstract_origin, &origin) &&
		    origin.addr == abstract->addr) {
			*ret = child;
			return true;
		}
	}
	return false;
}

static struct variable variable_of_die(struct probe_scope *scope, Dwarf_Die *die,
				       enum variable_role role)
{
	return (struct variable){ .name = dwarf_diename(die),
				  .role = role,
				  .type = type_of_die(scope->binary->dwarf_types, die),
				  .die = *die };
}

static bool is_at_entry(const struct probe_scope *scope)
{
	return scope->is_first_instruction && !instance_is_inlined(&scope->instance);
}

static void list_go_parameters(struct probe_scope *scope, parameter_list *to)
{
	die_list all = go_parameters_of(scope);

	VEC_FOR_EACH(die, &all) {
		if (!die_flag(die, DW_AT_variable_parameter))
			VEC_PUSH(to, { .variable = variable_of_die(scope, die, ROLE_PARAMETER) });
	}
}

/* They are taken in the origin's order, which also has those that were optimised out. */
static void list_parameters(struct probe_scope *scope, parameter_list *to)
{
	Dwarf_Die *instance = &scope->instance.die, origin = *instance;
	bool has_origin = die_follow(instance, DW_AT_abstract_origin, &origin), has_gap = false;

	DIE_FOR_EACH_CHILD(child, &origin) {
		Dwarf_Die parameter = child;
		int tag = dwarf_tag(&child);

		has_gap |= tag == DW_TAG_GNU_formal_parameter_pack;
		if (tag != DW_TAG_formal_parameter || die_flag(&child, DW_AT_variable_parameter))
			continue;
		if (has_origin && !find_concrete(instance, &child, &parameter)) {
			/* Not every variant of a C++ constructor has every hidden parameter. */
			if (dwarf_hasattr(&child, DW_AT_artificial))
				continue;
			has_gap = true;
		}
		VEC_PUSH(to, { variable_of_die(scope, &parameter, ROLE_PARAMETER),
			       .follows_gap = has_gap });
	}
}

static void add_parameters(struct probe_scope *scope)
{
	parameter_list parameters = { 0 };

	if (is_at_entry(scope) && die_language(&scope->instance.die) == DW_LANG_Go)
		list_go_parameters(scope, &parameters);
	else
		list_parameters(scope, &parameters);

	if (is_at_entry(scope))
		parameters_locate_at_entry(scope, &parameters);
	else
		parameters_locate_in_body(scope, &parameters);
	VEC_FOR_EACH(each, &parameters) {
		if (each->variable.name)
			scope_add(scope, each->variable);
	}
	VEC_FREE(&parameters);
}

const char *frame_where_readable(const struct probe_scope *scope, const struct variable *variable)
{
	AUTO(buffer_release) struct buffer list = { 0 };
	struct probe_scope trial = *scope;
	Dwarf_Die die = variable->die;
	struct location location;
	size_t count = 0;

	if (!die.addr)
		return "";

	source_lines lines = source_lines_of(scope->binary, &trial.instance);
	trial.is_ftrace = trial.is_first_instruction = false;
	trial.is_statement = true;
	VEC_FOR_EACH(line, &lines) {
		trial.address = line->address;
		if (count < MAX_LISTED_LINES && line->address.value != scope->address.value &&
		    !location_of_die(&trial, scope->binary, &die, &location))
			buffer_printf(&list, "%s%u", count++ ? ", " : "", line->number);
	}
	if (!count)
		return "; no other line of the function has it either";
	return arena_printf(&scope->probes->arena, "; .statement can read it at line%s %s",
			    count > 1 ? "s" : "", list.data);
}

static bool is_in_memory(const struct location *location)
{
	VEC_FOR_EACH(part, &location->parts) {
		if (part->kind == PART_IN_MEMORY)
			return true;
	}
	return false;
}

/* Go lists its results as parameters, and has them in the caller's frame. */
static void add_local(struct probe_scope *scope, Dwarf_Die *die, bool is_result)
{
	struct variable variable = variable_of_die(scope, die, ROLE_LOCAL);
	struct location *location = &variable.location;

	if (!variable.name || dwarf_hasattr_integrate(die, DW_AT_artificial) ||
	    dwarf_hasattr(die, DW_AT_declaration))
		return;
	variable.problem = scope->is_first_instruction ?
				   location_before_prologue(scope, die, location) :
				   location_of_die(scope, scope->binary, die, location);
	if (!variable.problem && scope->is_first_instruction &&
	    (location_awaits_prologue(scope->binary, location) ||
	     (is_result && is_in_memory(location))))
		variable.problem = "it does not exist yet when the function is entered";
	scope_add(scope, variable);
}

static void add_locals(struct probe_scope *scope, Dwarf_Die *block, u32 depth)
{
	Dwarf_Addr pc = binary_to_dwarf(scope->binary, scope->address);

	DIE_FOR_EACH_CHILD(child, block) {
		bool is_result = dwarf_tag(&child) == DW_TAG_formal_parameter &&
				 die_flag(&child, DW_AT_variable_parameter);

		if (is_result || dwarf_tag(&child) == DW_TAG_variable)
			add_local(scope, &child, is_result);
	}
	DIE_FOR_EACH_CHILD(child, block) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_DIE_DEPTH &&
		    (!die_has_code(&child) || dwarf_haspc(&child, pc) > 0))
			add_locals(scope, &child, depth + 1);
	}
}

void load_frame(struct probe_scope *scope)
{
	const struct btf_type *prototype;

	if (!frame_find_description(scope, &prototype))
		return;
	if (prototype) {
		add_btf_parameters(scope, prototype);
		return;
	}
	add_parameters(scope);
	if (!scope->is_ftrace)
		add_locals(scope, &scope->instance.die, 0);
}
