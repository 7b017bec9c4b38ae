// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A function's parameters, locals and result. At the first instruction the calling convention
 * places the parameters, from their types in BTF or DWARF, unless the compiler was free to depart
 * from it. Otherwise DWARF's locations do.
 */
#include "translator/probes/convention.h"
#include "translator/probes/die.h"
#include "translator/probes/scope.h"
#include "translator/probes/source.h"

#define MAX_LISTED_LINES 8

static bool is_plain(const struct binary *binary, const struct symbol *symbol)
{
	size_t length;

	return symbol_variant(symbol_name(&binary->symbols, symbol), &length) == VARIANT_PLAIN;
}

/* BTF keeps one function of each name, and does not say which. */
static bool has_namesake(const struct binary *binary, const struct symbol *symbol)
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

/* NULL unless BTF describes this very function as it is called; then *why says what is amiss. */
static const struct btf_type *btf_prototype(struct probe_scope *scope, const char **why)
{
	struct binary *binary = scope->binary;

	*why = NULL;
	if (!scope->is_ftrace || binary_load_btf(binary, NULL))
		return NULL;
	if (!is_plain(binary, scope->symbol)) {
		*why = "the compiler has changed this function's parameters";
		return NULL;
	}
	if (has_namesake(binary, scope->symbol)) {
		*why = "several functions have this name";
		return NULL;
	}
	*why = "BTF does not describe this function";
	return btf_table_prototype(&binary->btf, symbol_name(&binary->symbols, scope->symbol));
}

static void add_btf_parameters(struct probe_scope *scope, const struct btf_type *prototype)
{
	struct type_source *types = scope->binary->btf_types;
	struct convention convention =
		convention_start(scope->binary, type_from_btf(types, prototype->type));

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

/* Sets the scope's lack if it fails. why is what kept BTF from serving, or NULL. */
static bool find_instance(struct probe_scope *scope, const char *why)
{
	struct error error = { "the debug info does not describe this function" };

	if (scope->instance.die.addr ||
	    (!binary_load_dwarf(scope->binary, &error) && find_function(scope)))
		return true;

	Dwarf_Die unit;
	const char *reason = NULL;
	if (scope->binary->dwarf.dwarf && source_unit_at(scope->binary, scope->address, &unit))
		reason = split_dwarf_resolve(&scope->binary->dwarf, &unit);
	scope->lack = arena_printf(&scope->probes->arena, "%s%s%s", why ?: "", why ? ", and " : "",
				   reason ?: error.message);
	return false;
}

static bool is_c_family(int language)
{
	switch (language) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return true;
	default:
		return false;
	}
}

static bool follows_convention(struct probe_scope *scope)
{
	Dwarf_Die *die = &scope->instance.die;

	/* On i386 gcc passes a static function's arguments in registers, and does not say so. */
	if (binary_abi(scope->binary)->machine == TC_MACHINE_I386 &&
	    !dwarf_hasattr_integrate(die, DW_AT_external))
		return false;
	return scope->is_first_instruction && !instance_is_inlined(&scope->instance) &&
	       scope->symbol && is_plain(scope->binary, scope->symbol) &&
	       is_c_family(die_language(die)) &&
	       die_number(die, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal;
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
	struct variable variable = { .name = dwarf_diename(die),
				     .role = role,
				     .type = type_of_die(scope->binary->dwarf_types, die),
				     .die = *die };

	variable.problem = location_of_die(scope, scope->binary, die, &variable.location);
	return variable;
}

/* Returns false if the parameter could be found after the prologue, and not here. */
static bool add_parameter(struct probe_scope *scope, Dwarf_Die *die, struct convention *convention)
{
	/* Go lists its results as parameters. */
	Dwarf_Attribute attribute;
	bool is_result = false;
	dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute), &is_result);

	struct variable variable =
		variable_of_die(scope, die, is_result ? ROLE_LOCAL : ROLE_PARAMETER);
	struct location passed = { 0 };
	const char *problem = convention_next(convention, variable.type, &passed);
	bool awaits_prologue =
		scope->is_first_instruction && !instance_is_inlined(&scope->instance) &&
		location_awaits_prologue(scope->binary, &scope->instance.function, die);

	/* Of a structure on the stack, DWARF may describe only the part that is used. */
	bool agree = !problem && !variable.problem && passed.parts.count == 1 &&
		     passed.parts.items->kind == variable.location.parts.items->kind &&
		     passed.parts.items->fetch == variable.location.parts.items->fetch;

	/* Or begin its list of places only at the first use. */
	bool is_listed_later = !problem && variable.problem && dwarf_hasattr(die, DW_AT_location) &&
			       passed.parts.items->kind == PART_IN_MEMORY;
	if (awaits_prologue || agree || is_listed_later) {
		variable.location = passed;
		variable.problem = problem;
	}
	if (variable.name)
		scope_add(scope, variable);
	return !awaits_prologue || !convention->is_lost;
}

/* They are taken in the origin's order, which also has those that were optimised out. */
static bool add_parameters(struct probe_scope *scope)
{
	Dwarf_Die *instance = &scope->instance.die, origin = *instance;
	bool has_origin = die_follow(instance, DW_AT_abstract_origin, &origin), found_all = true;
	struct convention convention =
		convention_start(scope->binary, type_of_die(scope->binary->dwarf_types, instance));

	convention.is_lost |= !follows_convention(scope);
	DIE_FOR_EACH_CHILD(child, &origin) {
		Dwarf_Die parameter = child;
		int tag = dwarf_tag(&child);

		convention.is_lost |= tag == DW_TAG_GNU_formal_parameter_pack;
		if (tag != DW_TAG_formal_parameter)
			continue;
		if (has_origin && !find_concrete(instance, &child, &parameter)) {
			/* Not every variant of a C++ constructor has every hidden parameter. */
			if (dwarf_hasattr(&child, DW_AT_artificial))
				continue;
			convention.is_lost = true;
		}
		found_all &= add_parameter(scope, &parameter, &convention);
	}
	return found_all;
}

bool frame_needs_prologue(const struct probe_scope *scope)
{
	struct probe_scope trial = *scope;
	bool may_need = false;

	DIE_FOR_EACH_CHILD(child, &trial.instance.die)
		may_need |=
			dwarf_tag(&child) == DW_TAG_formal_parameter &&
			location_awaits_prologue(scope->binary, &trial.instance.function, &child);
	return may_need && !add_parameters(&trial);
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

static void add_local(struct probe_scope *scope, Dwarf_Die *die)
{
	struct variable variable = variable_of_die(scope, die, ROLE_LOCAL);

	if (!variable.problem && scope->is_first_instruction &&
	    location_awaits_prologue(scope->binary, &scope->instance.function, die))
		variable.problem = "it does not exist yet when the function is entered";
	if (variable.name && !dwarf_hasattr_integrate(die, DW_AT_artificial) &&
	    !dwarf_hasattr(die, DW_AT_declaration))
		scope_add(scope, variable);
}

static void add_locals(struct probe_scope *scope, Dwarf_Die *block, u32 depth)
{
	Dwarf_Addr pc = binary_to_dwarf(scope->binary, scope->address);

	DIE_FOR_EACH_CHILD(child, block) {
		if (dwarf_tag(&child) == DW_TAG_variable)
			add_local(scope, &child);
	}
	DIE_FOR_EACH_CHILD(child, block) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_DIE_DEPTH &&
		    (!die_has_code(&child) || dwarf_haspc(&child, pc) > 0))
			add_locals(scope, &child, depth + 1);
	}
}

void load_frame(struct probe_scope *scope)
{
	const char *why;
	const struct btf_type *prototype = btf_prototype(scope, &why);

	if (prototype) {
		add_btf_parameters(scope, prototype);
	} else if (find_instance(scope, why)) {
		add_parameters(scope);
		if (!scope->is_ftrace)
			add_locals(scope, &scope->instance.die, 0);
	}
}

void load_result(struct probe_scope *scope)
{
	struct probe_scope *entry = scope->entry;
	struct variable result = { .name = "return", .role = ROLE_RESULT };
	const char *why;
	const struct btf_type *prototype = btf_prototype(entry, &why);

	if (prototype) {
		result.type = type_from_btf(scope->binary->btf_types, prototype->type);
	} else if (find_instance(entry, why)) {
		result.type = type_of_die(scope->binary->dwarf_types, &entry->instance.die);
	} else {
		scope->lack = arena_printf(&scope->probes->arena, "%s; returnval() needs no types",
					   entry->lack);
		return;
	}

	const struct probe_type *type = type_strip(result.type);
	if (type->kind == TYPE_VOID)
		return;
	if (!prototype && type_has_fields(type) && !is_c_family(die_language(&entry->instance.die)))
		result.problem = "this language does not say how a structure is returned";
	else
		result.problem = convention_result(scope->binary, type, &result.location);
	scope_add(scope, result);
}
