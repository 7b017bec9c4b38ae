// SPDX-License-Identifier: GPL-2.0-or-later
/* .function(): from symbols, and from DWARF for source files and inlined copies. */
#include "runtime/stack/arm64.h"
#include "translator/object/elf/demangle.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/debuginfo/icf.h"
#include "translator/probes/debuginfo/name_patterns.h"
#include "translator/probes/debuginfo/wrappers.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"
#include "translator/probes/types/die.h"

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
	if (glob_matches(pattern, stem ?: name))
		return true;
	if (!is_user)
		return false;

	AUTO(freep) char *wrapped = wrapped_name(stem ?: name);
	return mangled_name_matches(pattern, wrapped	  ?:
						     stem ?:
							    name) ||
	       go_name_matches(pattern, stem ?: name);
}

static bool is_meant(struct code_search *search, struct icf_function *function)
{
	struct binary *binary = search->query->binary;
	const struct code_pattern *pattern = &search->pattern;

	if (function->die.addr && pattern->file &&
	    !path_matches(pattern->file, source_path_of(binary, &function->die)))
		return false;
	return name_matches(pattern->name, function->symbol, binary_is_user(binary)) ||
	       (function->die.addr && source_name_matches(binary, pattern->name, &function->die));
}

/* A return site's guard runs when the return address is gone, so it has to use the operand. */
static const struct fetch *comes_from(const struct query *query, const address_list *returns)
{
	struct probes *probes = query->probes;
	const struct abi *abi = binary_abi(query->binary);
	struct probe_scope site = { .probes = probes,
				    .binary = query->binary,
				    .has_address = true };
	const struct fetch *guard = NULL, *own, *wanted;

	if (query_find(query, "return"))
		own = fetch_operand(probes, 0);
	else if (abi->return_address_size)
		own = fetch_memory(probes, true, fetch_register(probes, abi->sp), abi->word_size);
	else
		own = fetch_register(probes, TC_ARM64_LR);
	VEC_FOR_EACH(address, returns) {
		if (scope_address(&site, query->binary, *address, &wanted))
			continue;
		wanted = fetch_binary(probes, FETCH_EQUAL, own, wanted);
		guard = guard ? fetch_binary(probes, FETCH_OR, guard, wanted) : wanted;
	}
	return guard;
}

/* A tail call leaves no return address, so the jump itself is probed. */
static bool add_by_callers(struct code_search *search, struct site_candidate candidate,
			   struct icf_function *function)
{
	struct icf_callers sites;

	if (!icf_callers_of(search->query->binary, candidate.address, function, &sites))
		return false;
	candidate.name = function->name;
	if (!icf_has_same_variables(&candidate.instance.die, &function->die))
		candidate.instance.die = candidate.instance.function = function->die;
	VEC_FOR_EACH(jump, &sites.jumps) {
		struct site_candidate at_jump = candidate;

		at_jump.jump = *jump;
		code_search_add(search, at_jump);
	}
	candidate.guard = comes_from(search->query, &sites.returns);
	if (candidate.guard)
		code_search_add(search, candidate);
	return true;
}

static const char *join_names(struct arena *arena, const icf_functions *functions)
{
	const char *names = functions->items->name;

	for (size_t i = 1; i < functions->count; i++) {
		if (strcmp(functions->items[i].name, functions->items[i - 1].name) != 0)
			names = arena_printf(arena, "%s|%s", names, functions->items[i].name);
	}
	return names;
}

/* clang makes a destructor that only calls that of its base an alias of it. */
static bool is_alias_of_base(const struct site_candidate *candidate,
			     const struct icf_function *other)
{
	return candidate->instance.die.addr && !other->die.addr && is_structor(other->symbol);
}

static void add_own_code(struct code_search *search, struct site_candidate candidate)
{
	struct binary *binary = search->query->binary;
	struct arena *arena = &binary->probes->arena;
	icf_functions all = icf_functions_at(binary, candidate.address), meant = { 0 };
	const char *other = NULL;
	bool can_tell =
		!is_glob(search->pattern.name) || !strcmp(search->pattern.name, candidate.name);

	VEC_FOR_EACH(function, &all) {
		if (is_meant(search, function))
			VEC_PUSH_IN(arena, &meant, *function);
		else if (!is_alias_of_base(&candidate, function))
			other = function->name;
		can_tell &= function->is_by_linker;
	}
	if (!other) {
		candidate.name = meant.count ? join_names(arena, &meant) : candidate.name;
		return code_search_add(search, candidate);
	}
	can_tell &= meant.count > 0;
	VEC_FOR_EACH(function, &meant) {
		can_tell = can_tell && add_by_callers(search, candidate, function);
		candidate.view++;
	}
	if (!can_tell)
		code_search_reject_inexact(search, &candidate,
					   arena_printf(arena, ICF_FORMAT, other));
}

/* Go marks the wrappers that have names of their own. */
static bool is_go_wrapper(struct code_search *search, struct site_candidate *candidate)
{
	return candidate->instance.die.addr &&
	       dwarf_hasattr(&candidate->instance.die, DW_AT_trampoline) &&
	       die_language(&candidate->instance.die) == DW_LANG_Go &&
	       strcmp(search->pattern.name, candidate->name) != 0;
}

static void add_call(struct code_search *search, const char *name, struct object_address address,
		     const struct symbol *symbol)
{
	struct binary *binary = search->query->binary;
	struct site_candidate candidate = {
		.address = address, .name = name, .symbol = symbol, .is_call = true
	};

	/* The kernel's DWARF is left alone until a variable needs it. */
	if (binary_is_user(binary) && !binary_load_dwarf(binary, NULL))
		source_function_at(binary, address, &candidate.instance);
	if (!symbol)
		code_search_add(search, candidate);
	else if (!is_go_wrapper(search, &candidate))
		add_own_code(search, candidate);
}

/* An IFUNC's symbol is a resolver that picks an implementation at run time. All are probed. */
static void add_implementations(struct code_search *search, const char *name,
				const struct symbol *resolver)
{
	struct binary *binary = search->query->binary;
	struct arena *arena = &binary->probes->arena;
	address_list choices = ifunc_choices(binary, resolver->address, resolver->size);
	const char *obstacle = ifunc_obstacle(binary, resolver->address, resolver->size);

	if (obstacle)
		return code_search_reject_inexact(
			search, &(struct site_candidate){ .name = name },
			arena_printf(
				arena,
				"it is an IFUNC, and %s; a program's .plt(\"%s\") sees its calls",
				obstacle, name));
	search->refusal = arena_printf(
		arena, "'%s' is an IFUNC whose implementations cannot be found; name one of them",
		name);
	VEC_FOR_EACH(target, &choices)
		add_call(search, name, *target, NULL);
}

static void add_symbol(struct code_search *search, const struct symbol *symbol)
{
	struct binary *binary = search->query->binary;
	struct arena *arena = &binary->probes->arena;
	const char *name = symbol_name(&binary->symbols, symbol);
	AUTO(freep) char *wrapped = wrapped_name(name);
	AUTO(freep) char *readable = binary_is_user(binary) ? demangle_bare(wrapped ?: name) : NULL;
	size_t length;

	/* Go's own name for a function may be that of its wrapper. */
	if ((strcmp(search->pattern.name, name) != 0 ||
	     (name[0] != '_' && !strstr(name, ".abi0"))) &&
	    wrapper_forwards(binary, symbol))
		return;
	if (readable)
		name = arena_strdup(arena, readable);
	else if (symbol_variant(name, &length) <= VARIANT_CLONE && name[length])
		name = arena_strndup(arena, name, length);
	if (symbol->flags & SYMBOL_IS_IFUNC)
		add_implementations(search, name, symbol);
	else
		add_call(search, name, symbol->address, symbol);
}

/* Only the debug info says which namespaces are inline. */
static bool symbol_matches(struct code_search *search, const struct symbol *symbol)
{
	struct binary *binary = search->query->binary;
	const char *pattern = search->pattern.name, *name = symbol_name(&binary->symbols, symbol);
	struct instance own;
	size_t length;

	if (name_matches(pattern, name, binary_is_user(binary)))
		return true;
	return !strncmp(name, "_ZN", 3) && strstr(pattern, "::") && name_may_match(pattern, name) &&
	       symbol_variant(name, &length) <= VARIANT_CLONE && !binary_load_dwarf(binary, NULL) &&
	       source_function_at(binary, symbol->address, &own) &&
	       source_scopes_match(binary, pattern, &own.die, name);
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
		    symbol_matches(search, symbol))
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
	source_lines lines = source_lines_of(search->query->binary, instance);
	VEC_FOR_EACH(given, &search->pattern.lines) {
		struct line_range range = code_pattern_range(&search->pattern, given, instance);

		if (lines.count && range.first <= lines.items[lines.count - 1].number &&
		    range.last >= source_first_line(instance))
			return true;
	}
	return false;
}

/* One instance may have lost the line, or have it outside its ranges. Its function still has it. */
static instance_list with_wanted_lines(struct code_search *search, instance_list instances)
{
	struct binary *binary = search->query->binary;
	struct table holders = { 0 };
	instance_list kept = { 0 };

	if (!search->pattern.lines.count)
		return instances;
	for (int round = 0; round < 2; round++) {
		VEC_FOR_EACH(instance, &instances) {
			AUTO(freep) char *key = source_key_of(binary, instance);

			if (!round && holds_wanted_line(search, instance))
				table_put_name(&holders, key, search);
			if (round && table_get_name(&holders, key))
				VEC_PUSH_IN(&binary->probes->arena, &kept, *instance);
		}
	}
	table_release(&holders, NULL);
	return kept;
}

/* gcc gives a thunk no debug info, even if it holds a copy of the function. */
static void add_thunks(struct code_search *search, Dwarf_Die *function)
{
	symbol_list thunks = wrapper_thunks(search->query->binary, function);

	VEC_FOR_EACH(thunk, &thunks)
		add_symbol(search, *thunk);
}

static void add_each(struct code_search *search, instance_list instances, bool are_optional_copies)
{
	struct binary *binary = search->query->binary;

	instances = with_wanted_lines(search, instances);
	VEC_FOR_EACH(instance, &instances) {
		struct site_candidate candidate = { .address = instance->entry,
						    .name = source_name_of(binary, &instance->die),
						    .instance = *instance,
						    .is_call = !instance_is_inlined(instance),
						    .is_optional_copy = are_optional_copies };

		if (source_is_part(binary, instance) ||
		    (query_find(search->query, "exported") &&
		     !dwarf_hasattr_integrate(&instance->die, DW_AT_external)))
			continue;
		if (!candidate.is_call) {
			code_search_add(search, candidate);
		} else if (!is_go_wrapper(search, &candidate)) {
			add_own_code(search, candidate);
			add_thunks(search, &instance->die);
		}
	}
}

static int add_instances(struct code_search *search, bool wants_functions, bool wants_inlined,
			 struct error *error)
{
	struct binary *binary = search->query->binary;
	struct source_filter filter = { .name = search->pattern.name,
					.file = search->pattern.file,
					.wants_functions = wants_functions,
					.wants_inlined = wants_inlined };
	int err = binary_load_dwarf(binary, error);

	if (!err)
		add_each(search, source_find(binary, &filter), false);
	return err;
}

/* The functions that have a site so far. Their copies may go by another name, or lack one. */
static void want_found(struct code_search *search, struct table *declarations)
{
	struct binary *binary = search->query->binary;

	for (size_t i = search->found_before; i < search->query->matches->found.count; i++) {
		struct probe_match *match = &search->query->matches->found.items[i];
		struct probe_scope *scope = match->scope->entry ?: match->scope;
		struct instance own = scope->instance;

		if (match->guard == search->query->guard &&
		    (own.die.addr || source_function_at(binary, scope->address, &own)))
			source_want(declarations, &own.die);
	}
}

/* With wants_all, also of the functions that have no code of their own. */
static instance_list copies_in_file(struct code_search *search, bool wants_all)
{
	struct table declarations = { 0 };
	struct source_filter filter = { .name = wants_all ? search->pattern.name : NULL,
					.file = search->pattern.file,
					.wants_inlined = true,
					.declarations = &declarations };

	if (strncmp(search->pattern.name, "_Z", 2) != 0 &&
	    !(wants_all && !strcmp(search->pattern.name, "*")))
		want_found(search, &declarations);

	instance_list copies = source_find(search->query->binary, &filter);
	table_release(&declarations, NULL);
	return copies;
}

/* gcc splits a function in order to inline its beginning. */
static void warn_of_part(struct code_search *search)
{
	const struct symbols *symbols = &search->query->binary->symbols;

	for (size_t i = search->found_before; i < search->query->matches->found.count; i++) {
		struct probe_scope *scope = search->query->matches->found.items[i].scope;
		const struct symbol *own = (scope->entry ?: scope)->symbol;
		AUTO(freep)
		char *prefix = xasprintf("%s.part.", own ? symbol_name(symbols, own) : "");
		struct symbol_range parts = symbols_starting(symbols, prefix, strlen(prefix));

		if (parts.count)
			return code_search_warn(
				search,
				"misses the calls that go straight to '%s'; only debug info shows them",
				symbol_name(symbols, parts.items));
	}
}

/* The functions that have code of their own are known by now. */
static instance_list find_copies(struct code_search *search, bool are_wanted)
{
	struct binary *binary = search->query->binary;
	const char *name = search->pattern.name;
	bool has_code = code_search_has_found(search);
	struct kernel_copies copies;

	if (binary->target.kind == TARGET_KERNEL && !search->pattern.file &&
	    (has_code || search->refusal || is_glob(name))) {
		if (kernel_copies_of(binary, name, &copies)) {
			if (copies.is_incomplete && !binary->probes->request->listing)
				code_search_warn(
					search,
					"is too wide to be searched for inlined calls, and misses them; add @FILE to have them");
			return copies.all;
		}
	} else if (!binary_load_dwarf(binary, NULL)) {
		/* All of a module's would be thousands from the kernel's headers. */
		return copies_in_file(search, are_wanted ?
						      binary_is_user(binary) || strcmp(name, "*") :
						      !is_glob(name));
	}
	if (!is_glob(name))
		warn_of_part(search);
	return (instance_list){ 0 };
}

/* These points are defined as being about calls that are really made. */
static void warn_of_copies(struct code_search *search)
{
	struct binary *binary = search->query->binary;
	instance_list copies = with_wanted_lines(search, find_copies(search, false));
	struct instance *first = NULL;
	size_t count = 0;

	VEC_FOR_EACH(copy, &copies) {
		const struct symbol *host = symbols_function_at(&binary->symbols, copy->entry);

		if (!(host && host->flags & SYMBOL_IS_FREED) && !count++)
			first = copy;
	}
	if (first)
		code_search_warn(
			search,
			"misses the calls that were inlined in %zu place%s, such as that of '%s' in '%s'",
			count, count > 1 ? "s" : "", source_name_of(binary, &first->die),
			source_name_of(binary, &first->function));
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
	struct error missing_reason;

	if (!code_search_conclude(search,
				  query_find(query, "inline") ? "inlined function" : "function"))
		return 0;
	suggest_names(search);
	if (search->refusal || !query->binary->dwarf_once.is_done ||
	    !binary_load_dwarf(query->binary, &missing_reason) || !query->error)
		return -ENOENT;

	struct error first = *query->error;
	return error_set(query->error, -ENOENT, "%s; if it is %s: %s", first.message,
			 binary_is_user(query->binary) ? "static or inlined" : "inlined",
			 missing_reason.message);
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
	if (wants_functions && !file && binary_is_user(query->binary) &&
	    icf_drops_symbols(query->binary->file))
		add_instances(&search, true, false, NULL);

	bool needs_instances = !wants_functions || (file && !code_search_has_found(&search));
	if (needs_instances) {
		err = add_instances(&search, wants_functions, wants_inlined, query->error);
	} else if (wants_inlined && !file && !search.names_inexact) {
		bool are_optional_copies =
			!binary_is_user(query->binary) && code_search_has_found(&search);

		add_each(&search, find_copies(&search, true), are_optional_copies);
	}
	if (!err && !wants_inlined && code_search_has_found(&search) && !search.names_inexact &&
	    !query_find(query, "kprobe"))
		warn_of_copies(&search);
	return err ?: conclude(&search);
}

const struct point_shape function_shapes[] = {
	{ PREFIX_ANY_CODE | PREFIX_KPROBE, "function$", resolve_function },
	{ PREFIX_ANY_CODE | PREFIX_KPROBE, "function$.call", resolve_function },
	{ PREFIX_ANY_CODE | PREFIX_KPROBE, "function$.return", resolve_function },
	{ PREFIX_ANY_CODE | PREFIX_KPROBE, "function$.return.maxactive#", resolve_function },
	{ PREFIX_ANY_CODE, "function$.exported", resolve_function },
	{ PREFIX_ANY_CODE, "function$.inline", resolve_function },
	{ 0 },
};
