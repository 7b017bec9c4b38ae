// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/query/query.h"

#include "translator/probes/query/pc.h"

const struct point_component *query_find(const struct query *query, const char *name)
{
	for (size_t i = 0; i < query->count; i++) {
		if (!strcmp(query->components[i].name, name))
			return &query->components[i];
	}
	return NULL;
}

static bool is_address(const struct point_component *component)
{
	return !strcmp(component->name, "data") || !strcmp(component->name, "statement");
}

const char *query_text(const struct query *query, const char *name, const char *argument)
{
	AUTO(buffer_release) struct buffer text = { 0 };

	if (query->prefix_text)
		buffer_add_text(&text, query->prefix_text);
	for (size_t i = query->prefix_text ? query->prefix_count : 0; i < query->count; i++) {
		const struct point_component *component = &query->components[i];
		bool is_replaced = name && !strcmp(component->name, name);

		buffer_printf(&text, "%s%s", text.size ? "." : "", component->name);
		if (is_replaced || component->argument == POINT_STRING)
			buffer_printf(&text, "(\"%s\")",
				      is_replaced ? argument : component->string);
		else if (component->argument == POINT_NUMBER)
			buffer_printf(&text, is_address(component) ? "(%#llx)" : "(%lld)",
				      component->number);
	}
	return arena_strdup(&query->probes->arena, text.data);
}

void query_suggest(struct query *query, const char *name, const char *argument)
{
	if (argument)
		VEC_PUSH_IN(&query->probes->arena, &query->matches->suggestions,
			    query_text(query, name, argument));
}

struct probe_match *query_add(struct query *query, enum tc_site_kind kind, const char *point,
			      const char *function, struct probe_scope *scope)
{
	struct probe_match match = match_new(kind, point, function, scope);

	match.guard = query->guard;
	scope->is_named = query_names_one(query);
	scope->is_statement =
		!scope->is_return && (query_find(query, "statement") || query_find(query, "label"));
	VEC_PUSH_IN(&query->probes->arena, &query->matches->found, match);
	return &query->matches->found.items[query->matches->found.count - 1];
}

bool query_names_one(const struct query *query)
{
	for (size_t i = query->prefix_count; i < query->count; i++) {
		const struct point_component *component = &query->components[i];

		if (component->argument == POINT_STRING && is_glob(component->string))
			return false;
	}
	return !query_find(query, "callees");
}

void query_set_address(const struct query *query, struct probe_match *match,
		       struct object_address address, const struct symbol *symbol)
{
	match_set_address(match, query->binary, address, symbol);
	if (binary_is_user(query->binary)) {
		match->site.pid = query->pid;
		match->site.count = query->with_descendants;
	} else {
		match->site.settings.is_named = query_names_one(query);
	}
}

void probe_print_pc(const struct probe_match *match, struct buffer *to)
{
	const struct binary *binary = match->scope->binary;
	const struct probe_scope *scope = match->scope->entry ?: match->scope;
	u32 address = scope->has_address ? scope->address.value : match->site.address;
	GElf_Ehdr header;

	if (match->target->kind == TARGET_MODULE)
		buffer_printf(to, "<%s:%s+%#x>", match->target->name,
			      symbol_name(&binary->symbols, scope->symbol),
			      address - scope->symbol->address.value);
	else if (match->target->kind == TARGET_KERNEL)
		buffer_printf(to, "_stext+%#x", address);
	else if (gelf_getehdr(binary->file->elf, &header) && header.e_type == ET_EXEC)
		buffer_printf(to, ".absolute+%#x", address);
	else
		buffer_printf(to, ".dynamic+%#x", address);
}
