// SPDX-License-Identifier: GPL-2.0-or-later
/* .statement(), .label() and addresses: instructions inside functions. */
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"
#include "translator/probes/types/die.h"

#define MAX_SUGGESTIONS 2

static int find_instances(struct code_search *search, struct query *query, const char *component,
			  instance_list *ret)
{
	int err = code_search_start(search, query, component) ?:
			  binary_load_dwarf(query->binary, query->error);
	bool wants_pieces = search->pattern.lines.count || query_find(query, "label");

	if (!err)
		*ret = source_find(query->binary,
				   &(struct source_filter){ search->pattern.name,
							    search->pattern.file, true, true,
							    wants_pieces, NULL });
	return err;
}

static struct site_candidate candidate_in(struct code_search *search, struct instance *instance,
					  struct object_address address, u32 line)
{
	return (struct site_candidate){ .address = address,
					.name = source_name_of(search->query->binary,
							       &instance->die),
					.instance = *instance,
					.line = line };
}

static void add_lines(struct code_search *search, struct instance *instance,
		      const source_lines *lines, struct line_range range)
{
	VEC_FOR_EACH(line, lines) {
		if (line->number >= range.first && line->number <= range.last)
			code_search_add_line(search, candidate_in(search, instance, line->address,
								  line->number));
	}
}

/* The line with code that is nearest to a range within the function; the later of two. */
static u32 nearest_line(const source_lines *lines, struct line_range range)
{
	u32 before = 0;

	VEC_FOR_EACH(line, lines) {
		if (line->number >= range.first && line->number <= range.last)
			return 0;
		if (line->number > range.last) {
			if (!before)
				return 0;
			return range.first - before < line->number - range.last ? before :
										  line->number;
		}
		before = line->number;
	}
	return 0;
}

static void suggest_line(struct code_search *search, struct instance *instance, u32 line)
{
	struct query *query = search->query;

	if (query->matches->suggestions.count < MAX_SUGGESTIONS)
		query_suggest(query, "statement",
			      arena_printf(&query->probes->arena, "%s@%s:%u",
					   source_name_of(query->binary, &instance->die),
					   search->pattern.file, line));
}

static source_lines *lines_of_function(struct binary *binary, struct table *known,
				       struct instance *instance)
{
	struct arena *arena = &binary->probes->arena;
	AUTO(freep) char *key = source_key_of(binary, instance);

	if (!table_get_name(known, key))
		table_put_name(known, key, ARENA_NEW(arena, source_lines));
	return table_get_name(known, key);
}

/* A line may begin outside the ranges of one instance, and within those of another. */
static void gather_lines(struct binary *binary, struct table *known, struct instance *instance)
{
	source_lines own = source_lines_of(binary, instance);
	source_lines *all = lines_of_function(binary, known, instance);

	VEC_FOR_EACH(line, &own) {
		size_t at = 0;

		while (at < all->count && all->items[at].number < line->number)
			at++;
		if (at < all->count && all->items[at].number == line->number)
			continue;
		VEC_PUSH_IN(&binary->probes->arena, all, *line);
		memmove(all->items + at + 1, all->items + at,
			(all->count - 1 - at) * sizeof(*line));
		all->items[at] = *line;
	}
}

static void add_statements(struct code_search *search, struct instance *instance,
			   source_lines lines)
{
	VEC_FOR_EACH(given, &search->pattern.lines) {
		struct line_range range = code_pattern_range(&search->pattern, given, instance);
		u32 nearest = nearest_line(&lines, range);

		if (nearest && query_find(search->query, "nearest"))
			range = (struct line_range){ nearest, nearest };
		else if (nearest)
			suggest_line(search, instance, nearest);
		add_lines(search, instance, &lines, range);
	}
}

static int resolve_statement(struct query *query)
{
	AUTO(code_search_release) struct code_search search = { 0 };
	instance_list instances;
	int err = find_instances(&search, query, "statement", &instances);

	if (err)
		return err;

	struct table known = { 0 };
	for (size_t i = 0; search.pattern.lines.count && i < instances.count; i++)
		gather_lines(query->binary, &known, &instances.items[i]);
	VEC_FOR_EACH(instance, &instances) {
		if (search.pattern.lines.count)
			add_statements(&search, instance,
				       *lines_of_function(query->binary, &known, instance));
		else if (!source_is_part(query->binary, instance))
			code_search_add(&search,
					candidate_in(&search, instance, instance->entry, 0));
	}
	table_release(&known, NULL);
	return code_search_conclude(&search, "line with code");
}

static void add_labels(struct code_search *search, struct instance *instance, Dwarf_Die *block,
		       u32 depth)
{
	const char *pattern = query_find(search->query, "label")->string;

	DIE_FOR_EACH_CHILD(child, block) {
		const char *name = dwarf_diename(&child);
		struct object_address address;
		Dwarf_Addr pc;

		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_DIE_DEPTH)
			add_labels(search, instance, &child, depth + 1);
		if (dwarf_tag(&child) != DW_TAG_label || !name || !glob_matches(pattern, name) ||
		    dwarf_lowpc(&child, &pc) || dwarf_haspc(&instance->function, pc) <= 0 ||
		    !binary_from_dwarf(search->query->binary, pc, &address))
			continue;

		struct site_candidate candidate = candidate_in(
			search, instance, address, die_number(&child, DW_AT_decl_line, 0));
		candidate.label = name;
		code_search_add(search, candidate);
	}
}

static int resolve_label(struct query *query)
{
	AUTO(code_search_release) struct code_search search = { 0 };
	instance_list instances;
	int err = find_instances(&search, query, "function", &instances);

	if (err)
		return err;
	VEC_FOR_EACH(instance, &instances)
		add_labels(&search, instance, &instance->die, 0);
	return code_search_conclude(&search, "function with such a label");
}

/* An address as nm shows it. A probe in the middle of an instruction would corrupt the code. */
static int resolve_address(struct query *query)
{
	AUTO(code_search_release) struct code_search search = { 0 };
	const struct point_component *given = &query->components[query->prefix_count];
	struct binary *binary = query->binary;
	struct site_candidate candidate = { .is_call = !strcmp(given->name, "function") };
	int err = code_search_start(&search, query, given->name) ?:
			  binary_load_file(binary, query->error);

	if (err)
		return err;
	if (elf_file_relative(binary->file, LINK_ADDRESS(given->number), &candidate.address))
		candidate.symbol = symbols_function_at(&binary->symbols, candidate.address);
	if (!candidate.symbol)
		return error_set(query->error, -ENOENT, "no function of %s holds address %#llx",
				 binary->path, given->number);

	if (query_find(query, "exported") && !(candidate.symbol->flags & SYMBOL_IS_GLOBAL))
		return error_set(query->error, -ENOENT, "the function at address %#llx is static",
				 given->number);

	candidate.name = symbol_name(&binary->symbols, candidate.symbol);
	candidate.is_exact = !candidate.is_call;
	if (candidate.is_call)
		candidate.address = candidate.symbol->address;
	if (!binary_load_dwarf(binary, NULL) &&
	    source_function_at(binary, candidate.symbol->address, &candidate.instance)) {
		if (candidate.is_call)
			candidate.address = candidate.instance.entry;
		else
			candidate.line =
				source_line_at(binary, &candidate.instance, candidate.address);
	}
	if (!candidate.is_call && !candidate.line &&
	    candidate.address.value != candidate.symbol->address.value)
		return error_set(query->error, -ENOENT,
				 "no statement is known to start at address %#llx", given->number);
	code_search_add(&search, candidate);
	return code_search_conclude(&search, "instruction");
}

const struct point_shape statement_shapes[] = {
	{ PREFIX_ANY_CODE, "function$.label$", resolve_label },
	{ PREFIX_ANY_CODE, "statement$", resolve_statement },
	{ PREFIX_ANY_CODE, "statement$.nearest", resolve_statement },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "statement#", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "statement#.nearest", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "function#", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "function#.call", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "function#.exported", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "function#.return", resolve_address },
	{ PREFIX_KERNEL | PREFIX_PROCESS, "function#.return.maxactive#", resolve_address },
	{ 0 },
};
