// SPDX-License-Identifier: GPL-2.0-or-later
/* .function(): from symbols, and from DWARF for source files and inlined copies. */
#include "translator/object/demangle.h"
#include "translator/probes/die.h"
#include "translator/probes/instruction.h"
#include "translator/probes/place.h"

static void add_call(struct code_search *search, const char *name, struct object_address address,
		     const struct symbol *symbol)
{
	struct binary *binary = search->query->binary;
	struct code_place place = {
		.address = address, .name = name, .symbol = symbol, .is_call = true
	};

	/* The kernel's DWARF is left alone until a variable needs it. */
	if (binary_is_user(binary) && !binary_load_dwarf(binary, NULL))
		source_function_at(binary, address, &place.instance);
	code_search_add(search, place);
}

/* An IFUNC's symbol is a resolver that picks an implementation at run time. All are probed. */
static void add_implementations(struct code_search *search, const char *name,
				const struct symbol *resolver)
{
	struct binary *binary = search->query->binary;
	address_list choices = instruction_ifunc_choices(binary, resolver->address, resolver->size);

	search->refusal = arena_printf(
		&binary->probes->arena,
		"'%s' is an IFUNC whose implementations cannot be found; name one of them", name);
	VEC_FOR_EACH(target, &choices)
		add_call(search, name, *target, NULL);
}

static void add_symbol(struct code_search *search, const struct symbol *symbol)
{
	struct binary *binary = search->query->binary;
	struct arena *arena = &binary->probes->arena;
	const char *name = symbol_name(&binary->symbols, symbol);
	AUTO(freep) char *readable = binary_is_user(binary) ? demangle_bare(name) : NULL;
	size_t length;

	if (readable)
		name = arena_strdup(arena, readable);
	else if (symbol_variant(name, &length) <= VARIANT_CLONE && name[length])
		name = arena_strndup(arena, name, length);
	if (symbol->flags & SYMBOL_IS_IFUNC)
		add_implementations(search, name, symbol);
	else
		add_call(search, name, symbol->address, symbol);
}

/* A function's tail or cold part is not a call of it, so it matches only if it is spelled out. */
static bool name_matches(const char *pattern, const char *name, bool is_user)
{
	size_t length;
	enum symbol_variant variant = symbol_variant(name, &length);

	if (name[length] && strchr(pattern, '.') && glob_matches(pattern, name))
		return true;
	if (variant > VARIANT_CLONE)
		return false;

	AUTO(freep) char *stem = name[length] ? xasprintf("%.*s", (int)length, name) : NULL;
	return glob_matches(pattern, stem ?: name) ||
	       (is_user && mangled_name_matches(pattern, stem ?: name));
}

static void add_range(struct code_search *search, struct symbol_range range, const char *version,
		      u32 alias_flag)
{
	struct binary *binary = search->query->binary;
	u32 required =
		SYMBOL_IS_CODE | (query_find(search->query, "exported") ? SYMBOL_IS_GLOBAL : 0);

	VEC_FOR_EACH(symbol, &range) {
		if ((symbol->flags & (required | SYMBOL_IS_ALIAS)) == (required | alias_flag) &&
		    (!version || !strcmp(version, symbol_version(&binary->symbols, symbol))) &&
		    name_matches(search->pattern.name, symbol_name(&binary->symbols, symbol),
				 binary_is_user(binary)))
			add_symbol(search, symbol);
	}
}

static void add_symbols(struct code_search *search, const char *version)
{
	struct binary *binary = search->query->binary;
	const char *pattern = search->pattern.name;
	/* A mangled name does not start as its readable form does. */
	size_t fixed = binary_is_user(binary) ? 0 : strcspn(pattern, "*?[");
	struct symbol_range range = symbols_starting(&binary->symbols, pattern, fixed);

	add_range(search, range, version, 0);
	add_range(search, range, version, SYMBOL_IS_ALIAS);
}

static bool holds_wanted_line(struct code_search *search, struct instance *instance)
{
	if (!search->pattern.lines.count)
		return true;

	source_lines lines = source_lines_of(search->query->binary, instance);
	VEC_FOR_EACH(given, &search->pattern.lines) {
		struct line_range range = code_pattern_range(&search->pattern, given, instance);

		if (lines.count && range.first <= lines.items[lines.count - 1].number &&
		    range.last >= source_first_line(instance))
			return true;
	}
	return false;
}

/* DWARF describes a function's tail as one more copy of the function. */
static bool is_in_tail(struct binary *binary, struct instance *instance)
{
	const struct symbol *symbol = symbols_function_at(&binary->symbols, instance->entry);
	const char *own = dwarf_diename(&instance->die) ?: "";
	size_t length;

	if (instance_is_inlined(instance))
		return !strcmp(own, dwarf_diename(&instance->function) ?: "") &&
		       die_number(&instance->die, DW_AT_call_line, 0) ==
			       die_number(&instance->die, DW_AT_decl_line, 1);
	return symbol &&
	       symbol_variant(symbol_name(&binary->symbols, symbol), &length) > VARIANT_CLONE;
}

static void add_each(struct code_search *search, instance_list instances, bool are_dispensable)
{
	struct binary *binary = search->query->binary;

	VEC_FOR_EACH(instance, &instances) {
		if (!holds_wanted_line(search, instance) || is_in_tail(binary, instance) ||
		    (query_find(search->query, "exported") &&
		     !dwarf_hasattr_integrate(&instance->die, DW_AT_external)))
			continue;
		code_search_add(search,
				(struct code_place){ .address = instance->entry,
						     .name = source_name_of(binary, &instance->die),
						     .instance = *instance,
						     .is_call = !instance_is_inlined(instance),
						     .is_dispensable = are_dispensable });
	}
}

static int add_instances(struct code_search *search, bool wants_functions, bool wants_inlined,
			 struct error *error)
{
	struct binary *binary = search->query->binary;
	struct source_filter filter = { search->pattern.name, search->pattern.file, wants_functions,
					wants_inlined };
	int err = binary_load_dwarf(binary, error);

	if (!err)
		add_each(search, source_find(binary, &filter), false);
	return err;
}

/* For a pattern with no file. A wildcard would take all of the kernel's DWARF to match. */
static void add_inlined_copies(struct code_search *search)
{
	struct binary *binary = search->query->binary;
	const char *name = search->pattern.name;
	struct source_filter filter = { .name = name, .wants_inlined = true };
	bool has_code = code_search_has_found(search);

	if (binary_is_user(binary) || (!has_code && !search->refusal && !is_glob(name)))
		add_instances(search, false, true, NULL);
	else if (binary->target.kind == TARGET_KERNEL && !is_glob(name))
		add_each(search, kernel_copies_of(binary, name), has_code);
	else if (binary->target.kind == TARGET_MODULE && strcmp(name, "*") != 0 &&
		 !binary_load_dwarf(binary, NULL))
		add_each(search, source_find(binary, &filter), has_code);
}

static void suggest_names(struct code_search *search)
{
	const struct symbols *symbols = &search->query->binary->symbols;
	const char *wanted = search->pattern.name;
	struct nearest nearest = { .wanted = wanted };
	const char *longer = NULL;

	if (is_glob(wanted) || search->pattern.file || search->refusal)
		return;
	VEC_FOR_EACH(symbol, &symbols->all) {
		const char *name = symbol_name(symbols, symbol);

		if ((symbol->flags & (SYMBOL_IS_CODE | SYMBOL_HAS_NO_FTRACE)) != SYMBOL_IS_CODE)
			continue;
		/* One slip leaves at least one of the first two letters in place, or swaps them. */
		if (name[0] == wanted[0] || name[0] == wanted[1] ||
		    (name[0] && name[1] == wanted[1]))
			nearest_offer(&nearest, name);
		if (strstr(name, wanted) && (!longer || strlen(name) < strlen(longer)))
			longer = name;
	}
	query_suggest(search->query, "function", nearest.best);
	if (longer != nearest.best && longer && strcmp(longer, wanted) != 0)
		query_suggest(search->query, "function", longer);
}

static int conclude(struct code_search *search)
{
	struct query *query = search->query;
	struct error lack;

	if (!code_search_conclude(search,
				  query_find(query, "inline") ? "inlined function" : "function"))
		return 0;
	suggest_names(search);
	if (search->refusal || !query->binary->dwarf_attempt.is_made ||
	    !binary_load_dwarf(query->binary, &lack) || !query->error)
		return -ENOENT;

	struct error first = *query->error;
	return error_set(query->error, -ENOENT, "%s; if it is %s: %s", first.message,
			 binary_is_user(query->binary) ? "static or inlined" : "inlined",
			 lack.message);
}

int resolve_function(struct query *query)
{
	AUTO(code_search_release) struct code_search search = { 0 };
	bool wants_functions = !query_find(query, "inline");
	bool wants_inlined = !query_find(query, "call") && !query_find(query, "return") &&
			     !query_find(query, "exported") && !query_find(query, "kprobe");
	int err = code_search_start(&search, query, "function");

	if (err)
		return err;

	/* What follows the `@` may be a symbol's version. */
	const char *file = search.pattern.file;
	if (wants_functions && (!file || binary_is_user(query->binary)))
		add_symbols(&search, file ? file + (file[0] == '@') : NULL);
	if (!wants_functions || (file && !code_search_has_found(&search)))
		return add_instances(&search, wants_functions, wants_inlined, query->error) ?:
			       conclude(&search);

	if (wants_inlined && !file)
		add_inlined_copies(&search);
	return conclude(&search);
}
