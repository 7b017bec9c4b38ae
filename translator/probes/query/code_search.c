// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/query/code_search.h"

#include <ctype.h>

#include "translator/probes/binary/machine.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/debuginfo/entries.h"
#include "translator/probes/debuginfo/icf.h"
#include "translator/probes/types/die.h"

#define MAX_ACTIVE_CALLS 1000000

static bool parse_number(char **text, u32 *ret)
{
	unsigned long long number = isdigit(**text) ? strtoull(*text, text, 10) : U64_MAX;

	*ret = number;
	return number <= INT_MAX;
}

/* lines: "*" | NUMBER [ "-" NUMBER ] [ "," lines ] */
static bool parse_lines(struct arena *arena, char *text, struct code_pattern *pattern)
{
	for (char *item; (item = strsep(&text, ","));) {
		struct line_range range = { 0, INT_MAX };

		if (strcmp(item, "*") != 0) {
			if (!parse_number(&item, &range.first))
				return false;
			range.last = range.first;
			if (*item == '-' && (item++, !parse_number(&item, &range.last)))
				return false;
			if (*item || range.last < range.first)
				return false;
		}
		VEC_PUSH_IN(arena, &pattern->lines, range);
	}
	return true;
}

static bool parse_pattern(struct arena *arena, const char *text, struct code_pattern *ret)
{
	char *file = arena_strdup(arena, text);

	ret->name = strsep(&file, "@");
	ret->file = file;
	if (!file)
		return *ret->name;

	/* A plus sign may also be part of a file's name. */
	char *mark = strrchr(file, ':') ?: strrchr(file, '+');
	if (mark && (*mark == ':' || isdigit(mark[1]))) {
		ret->lines_are_relative = *mark == '+';
		*mark = '\0';
		if (!parse_lines(arena, mark + 1, ret))
			return false;
	}
	return *ret->name && *file;
}

int check_maxactive(struct query *query)
{
	const struct point_component *active = query_find(query, "maxactive");

	if (active && (active->number < 1 || active->number > MAX_ACTIVE_CALLS))
		return error_set(query->error, -EINVAL, "maxactive() takes a number from 1 to %d",
				 MAX_ACTIVE_CALLS);
	return 0;
}

int code_search_start(struct code_search *search, struct query *query, const char *component)
{
	const char *text = query_find(query, component)->string ?: "*";

	*search = (struct code_search){ .query = query,
					.component = component,
					.found_before = query->matches->found.count };
	if (!parse_pattern(&query->probes->arena, text, &search->pattern))
		return error_set(
			query->error, -EINVAL,
			"'%s' is not of the form FUNCTION, FUNCTION@FILE or FUNCTION@FILE:LINES",
			text);
	return check_maxactive(query) ?: binary_load_symbols(query->binary, query->error);
}

void code_search_release(struct code_search *search)
{
	table_release(&search->addresses, NULL);
}

bool code_search_has_found(const struct code_search *search)
{
	return search->query->matches->found.count > search->found_before;
}

void code_search_warn(struct code_search *search, const char *format, ...)
{
	struct probes *probes = search->query->probes;
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);
	VEC_PUSH_IN(
		&probes->arena, &probes->warnings,
		arena_printf(&probes->arena, "%s %s", query_text(search->query, NULL, NULL), text));
}

static int refuse_all(struct code_search *search)
{
	bool has_others = code_search_has_found(search) && !search->pattern.lines.count;

	search->query->matches->found.count = search->found_before;
	search->refusal = search->why_inexact;
	if (!has_others)
		return error_set(search->query->error, -ENOENT, "%s", search->why_inexact);
	return error_set(search->query->error, -ENOENT, "%s; \"%s@*\" takes its other matches",
			 search->why_inexact, search->pattern.name);
}

int code_search_conclude(struct code_search *search, const char *what)
{
	struct query *query = search->query;
	const struct binary *binary = query->binary;

	if (search->why_inexact && (search->names_inexact || !code_search_has_found(search)))
		return refuse_all(search);
	if (search->why_inexact)
		code_search_warn(search, "leaves out %zu of its matches, where %s",
				 search->inexact_count, search->why_inexact);
	/* Only a wildcard leaves out without a word what cannot be probed at all. */
	if (code_search_has_found(search) && search->refused_count &&
	    !is_glob(search->pattern.name))
		code_search_warn(search, "leaves out %zu of its matches, where %s",
				 search->refused_count, search->refusal);
	if (code_search_has_found(search))
		return 0;
	if (search->refusal)
		return error_set(query->error, -ENOENT, "%s", search->refusal);
	return error_set(query->error, -ENOENT, "no %s in %s%s matches '%s'", what,
			 binary->target.kind == TARGET_KERNEL ? "the " :
			 binary->target.kind == TARGET_MODULE ? "module " :
								"",
			 binary->path,
			 query_find(query, search->component)->string ?: "that address");
}

struct line_range code_pattern_range(const struct code_pattern *pattern,
				     const struct line_range *range, struct instance *instance)
{
	u32 base = pattern->lines_are_relative ? source_first_line(instance) : 0;

	return (struct line_range){ base + range->first, base + range->last };
}

static enum tc_site_kind kind_of(const struct query *query, const struct site_candidate *candidate)
{
	bool is_return = query_find(query, "return");

	if (binary_is_user(query->binary))
		return is_return ? TC_SITE_USER_RETURN : TC_SITE_USER_ADDRESS;
	if (!candidate->is_call || candidate->jump.value)
		return TC_SITE_KERNEL_ADDRESS;
	return is_return ? TC_SITE_KERNEL_RETURN : TC_SITE_KERNEL_ENTRY;
}

/*
 * A kernel function is probed without its debug info, which takes time to open. stap names its file
 * and line all the same, where that can be seen: in a listing, and in pp() and pn().
 */
static struct instance instance_to_name(const struct query *query,
					const struct site_candidate *candidate)
{
	const struct translate_request *request = query->probes->request;
	const char *script = request->script ?: "";
	struct instance instance = candidate->instance;

	if (!instance.die.addr && request->called_as_stap && !binary_is_user(query->binary) &&
	    !query_find(query, "kprobe") &&
	    (request->listing || request->is_timed || strstr(script, "pp(") ||
	     strstr(script, "pn(")) &&
	    !binary_load_dwarf(query->binary, NULL))
		source_function_at(query->binary, candidate->address, &instance);
	return instance;
}

static const char *point_text(struct code_search *search, struct site_candidate *candidate)
{
	struct query query = *search->query;
	struct instance instance = instance_to_name(&query, candidate);
	Dwarf_Die *die = &instance.die;
	const char *file = die->addr ? source_file_of(query.binary, die) : NULL;
	const char *text = candidate->name;
	u32 line = candidate->line ?: die->addr ? source_first_line(&instance) : 0;

	if (candidate->is_call && candidate->symbol &&
	    (candidate->symbol->flags & SYMBOL_IS_OLD_VERSION))
		text = arena_printf(&query.probes->arena, "%s@%s", candidate->name,
				    symbol_version(&query.binary->symbols, candidate->symbol));
	else if (file)
		text = arena_printf(&query.probes->arena, "%s@%s:%u", candidate->name, file, line);
	if (candidate->label)
		query.components[query.count - 1].string = candidate->label;
	return query_text(&query, search->component, text);
}

static struct probe_scope *scope_at(const struct query *query,
				    const struct site_candidate *candidate)
{
	struct binary *binary = query->binary;
	struct probe_scope *scope = scope_new(binary->probes, binary, load_frame);

	scope->has_address = true;
	scope->address = candidate->address;
	scope->symbol = candidate->symbol;
	scope->instance = candidate->instance;
	scope->pid = query->pid;
	scope->with_descendants = query->with_descendants;
	scope->is_optional_copy = candidate->is_optional_copy;
	scope->is_ftrace = candidate->is_call && !binary_is_user(binary);
	scope->is_first_instruction =
		candidate->is_call ||
		(candidate->instance.die.addr && !instance_is_inlined(&candidate->instance) &&
		 candidate->instance.entry.value == candidate->address.value);
	return scope;
}

static struct probe_scope *scope_at_return(struct probe_scope *entry)
{
	struct probe_scope *scope = scope_new(entry->probes, entry->binary, load_result);

	scope->is_return = true;
	scope->entry = entry;
	scope->has_address = true;
	scope->address = entry->address;
	return scope;
}

void code_search_refuse(struct code_search *search, const struct site_candidate *candidate,
			const char *reason)
{
	struct binary *binary = search->query->binary;

	search->refusal = arena_printf(&binary->probes->arena, "'%s' cannot be probed: %s",
				       candidate->name, reason);
	search->refused_count++;
}

static bool asks_for_all(const struct code_pattern *pattern, const struct site_candidate *candidate)
{
	if (candidate->line && pattern->lines.count)
		return pattern->lines.count == 1 &&
		       pattern->lines.items->first == pattern->lines.items->last;
	return (!is_glob(pattern->name) || !strcmp(pattern->name, candidate->name)) &&
	       !is_glob(pattern->file ?: "");
}

void code_search_reject_inexact(struct code_search *search, const struct site_candidate *candidate,
				const char *reason)
{
	struct binary *binary = search->query->binary;
	struct arena *arena = &binary->probes->arena;
	Dwarf_Die function = candidate->instance.function;
	bool is_copy = function.addr && instance_is_inlined(&candidate->instance);

	search->why_inexact = arena_printf(
		arena, "%s'%s'%s cannot be probed: %s",
		candidate->line ? arena_printf(arena, "line %u of ", candidate->line) : "",
		candidate->name,
		is_copy ? arena_printf(arena, ", as inlined in '%s',",
				       source_name_of(binary, &function)) :
			  "",
		reason);
	search->inexact_count++;
	search->names_inexact |= asks_for_all(&search->pattern, candidate);
}

/*
 * A function and another that is inlined at its very start are two candidates. Several units may
 * describe the one copy that the linker has kept.
 */
static bool is_new(struct code_search *search, struct site_candidate *candidate)
{
	bool is_copy = !candidate->is_call && candidate->instance.die.addr;
	const u64 key[] = { candidate->address.value, candidate->line, candidate->jump.value,
			    candidate->view,
			    is_copy && !candidate->line ? tc_symbol_key(candidate->name) : 0 };

	return !table_put(&search->addresses, key, sizeof(key), search);
}

static struct object_address site_address(const struct probe_scope *scope,
					  const struct site_candidate *candidate)
{
	if (candidate->jump.value)
		return candidate->jump;
	if (candidate->is_call && !binary_is_user(scope->binary))
		return ftrace_site_address(scope->binary, scope->address, candidate->symbol);
	if (!binary_is_user(scope->binary) || candidate->is_exact)
		return scope->address;
	if (candidate->is_call)
		return uprobe_entry_address(scope->binary, scope->address);

	/* No vector load is skipped, since what follows a statement may also be jumped to. */
	struct object_address address = scope->address;
	if ((scope->is_return ? scope->entry : scope)->is_first_instruction)
		address = go_skip_stack_check(scope->binary, address);
	return go_skip_restartable(scope->binary, address);
}

/* Copies of the match that was added last go before it, so that they are armed first. */
static void add_back_edges(struct query *query, const struct entry_point *entry)
{
	struct probe_matches *matches = query->matches;
	struct probe_match probed = matches->found.items[--matches->found.count];

	probed.site.settings.instruction.loop = ++query->binary->loop_count;
	VEC_FOR_EACH(edge, &entry->back_edges) {
		struct probe_match match = probed;

		query_set_address(query, &match, edge->address,
				  symbols_function_at(&query->binary->symbols, edge->address));
		match.site.settings.instruction.role = TC_INSTRUCTION_BACK_EDGE;
		match.site.settings.instruction.condition = edge->condition;
		VEC_PUSH_IN(&query->probes->arena, &matches->found, match);
	}
	VEC_PUSH_IN(&query->probes->arena, &matches->found, probed);
}

/* The calls of a copy that lies in freed code are over. */
static void refuse_site(struct code_search *search, const struct site_candidate *candidate,
			const struct entry_point *entry, const char *reason)
{
	if (entry && candidate->symbol && candidate->symbol->flags & SYMBOL_IS_FREED)
		search->refusal = search->refusal ?: reason;
	else if (entry && !candidate->line && asks_for_all(&search->pattern, candidate))
		code_search_reject_inexact(search, candidate, reason);
	else
		code_search_refuse(search, candidate, reason);
}

/* entry is NULL unless the candidate is one of several that were found for it. */
static void add_site(struct code_search *search, struct site_candidate candidate,
		     const struct entry_point *entry)
{
	struct query *query = search->query;
	struct binary *binary = query->binary;
	enum tc_site_kind kind = kind_of(query, &candidate);

	if (!is_new(search, &candidate))
		return;
	if (!candidate.symbol)
		candidate.symbol = symbols_function_at(&binary->symbols, candidate.address);

	struct probe_scope *scope = scope_at(query, &candidate);
	bool starts_function = scope->is_first_instruction && kind == TC_SITE_USER_ADDRESS &&
			       !entry && !candidate.jump.value && !candidate.is_exact;
	if (query_find(query, "return"))
		scope = scope_at_return(scope);
	scope->name = candidate.label;
	if (entry && entry->no_values) {
		scope->load = NULL;
		scope->missing_reason = entry->no_values;
	}

	struct object_address address = site_address(scope, &candidate);
	const struct symbol *symbol = candidate.jump.value ?
					      symbols_function_at(&binary->symbols, address) :
					      candidate.symbol;
	const char *reason = site_refusal(binary, kind, address, symbol);
	if (reason)
		return refuse_site(search, &candidate, entry, reason);
	if (starts_function) {
		struct entry_points own = scope_function_entries(scope, address);

		if (own.why_inexact)
			return code_search_reject_inexact(search, &candidate, own.why_inexact);
		entry = own.all.items;
	}

	struct probe_match *match =
		query_add(query, kind, point_text(search, &candidate), candidate.name, scope);
	const struct point_component *active = query_find(query, "maxactive");
	query_set_address(query, match, address, symbol);
	match->guard = fetch_both(query->probes, match->guard, candidate.guard);
	match->is_optional_copy = candidate.is_optional_copy;
	match->shows_pc = !query_find(query, "kprobe");
	if (active && kind == TC_SITE_KERNEL_RETURN)
		match->site.count = active->number;
	if (entry && entry->back_edges.count)
		add_back_edges(query, entry);
}

static void add_entries(struct code_search *search, struct site_candidate candidate,
			struct entry_points entries)
{
	struct binary *binary = search->query->binary;
	const struct symbol *symbol =
		symbols_function_at(&binary->symbols, candidate.instance.entry);
	const char *why_inexact = entries.why_inexact;

	if (!why_inexact && entries.all.count)
		why_inexact = icf_obstacle(binary, &candidate.instance, search->pattern.name,
					   candidate.line);
	if (why_inexact && !(symbol && symbol->flags & SYMBOL_IS_FREED))
		return code_search_reject_inexact(search, &candidate, why_inexact);
	VEC_FOR_EACH(entry, &entries.all) {
		candidate.address = entry->address;
		candidate.jump = entry->only_way;
		candidate.view = entry->view;
		add_site(search, candidate, entry);
	}
}

void code_search_add(struct code_search *search, struct site_candidate candidate)
{
	if (candidate.instance.die.addr && instance_is_inlined(&candidate.instance) &&
	    !candidate.line && !candidate.label)
		add_entries(search, candidate,
			    entries_of_copy(search->query->binary, &candidate.instance));
	else
		add_site(search, candidate, NULL);
}

void code_search_add_line(struct code_search *search, struct site_candidate candidate)
{
	add_entries(search, candidate,
		    entries_of_line(search->query->binary, &candidate.instance, candidate.line));
}
