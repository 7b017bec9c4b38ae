// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/library.h"

#include "translator/script/program.h"

static void note_alias(struct translation *t, struct name *name)
{
	if (!name->is_alias)
		T_PUSH(t, &t->library->aliases, name);
	name->is_alias = true;
}

void library_mention(struct translation *t, struct name *name, enum definition_kind kind,
		     struct excerpt *excerpt)
{
	struct mention *mention = T_NEW(t, struct mention), **last = &name->mentions;

	*mention = (struct mention){ .excerpt = excerpt, .kind = kind };
	while (*last)
		last = &(*last)->next;
	*last = mention;
	if (kind == DEFINES_ALIAS)
		note_alias(t, name);
}

static bool are_clashing_globals(const struct definition *a, const struct definition *b)
{
	if (a->kind != DEFINES_GLOBAL || b->kind != DEFINES_GLOBAL)
		return false;
	return a->file == b->file ||
	       (a->file->origin == SOURCE_SCRIPT && b->file->origin == SOURCE_SCRIPT &&
		!a->is_private && !b->is_private);
}

static void declare(struct translation *t, struct definition *definition)
{
	struct definition **last = &definition->name->definitions;

	for (u32 count = 1; *last; last = &(*last)->next, count++) {
		if (are_clashing_globals(*last, definition)) {
			report_error(t, definition->at, "global '%s' is declared twice",
				     definition->name->text);
			report_note(t, (*last)->at, "it was first declared here");
			return;
		}
		if (count == MAX_OVERLOADS) {
			report_error(t, definition->at, "'%s' has more than %d definitions",
				     definition->name->text, MAX_OVERLOADS);
			return;
		}
	}
	*last = definition;
	if (definition->kind == DEFINES_ALIAS)
		note_alias(t, definition->name);
}

static void note_collection(struct node *node, void *unused)
{
	bool takes_one = node->kind == NODE_INDEX || node->kind == NODE_IN ||
			 node->kind == NODE_FOREACH || node->kind == NODE_SAMPLE ||
			 node->kind == NODE_EXTRACT || node->kind == NODE_HISTOGRAM;

	if (takes_one && node->kids[0]->kind == NODE_NAME)
		node->kids[0]->name->is_collection = true;
}

void library_add(struct translation *t, const definition_list *definitions)
{
	VEC_FOR_EACH(item, definitions) {
		struct definition *definition = *item;

		if (definition->file->origin != SOURCE_TAPSET)
			node_walk(definition->body, note_collection, NULL);
		if (definition->name)
			declare(t, definition);
		else if (definition->kind == DEFINES_C)
			T_PUSH(t, &t->program->c_blocks, definition);
		else if (definition->file->origin == SOURCE_SCRIPT)
			T_PUSH(t, &t->library->probes, definition);
		else
			T_PUSH(t, &t->library->unused_probes, definition);
	}
}

static void parse_excerpt(struct translation *t, struct excerpt *excerpt)
{
	definition_list definitions = {};

	if (excerpt->is_parsed)
		return;
	excerpt->is_parsed = true;
	if (!parse_definitions(t, &excerpt->stretch, &definitions))
		library_add(t, &definitions);
}

void library_load(struct translation *t, struct name *name, enum definition_kind kind)
{
	for (struct mention *mention = name->mentions; mention; mention = mention->next) {
		if (mention->kind == kind)
			parse_excerpt(t, mention->excerpt);
	}
}

void library_use(struct translation *t, struct source *file)
{
	struct library *library = t->library;

	if (file->is_used)
		return;
	file->is_used = true;
	VEC_FOR_EACH(excerpt, &library->unparsed_probes) {
		if ((*excerpt)->stretch.source == file)
			parse_excerpt(t, *excerpt);
	}
	VEC_FOR_EACH(probe, &library->unused_probes) {
		if ((*probe)->file == file)
			T_PUSH(t, &library->probes, *probe);
	}
}

struct name_search {
	struct translation *t;
	enum definition_kind kind;
	name_list found;
};

static bool has_definition(const struct name *name, enum definition_kind kind)
{
	for (const struct mention *mention = name->mentions; mention; mention = mention->next) {
		if (mention->kind == kind)
			return true;
	}
	for (const struct definition *at = name->definitions; at; at = at->next) {
		if (at->kind == kind)
			return true;
	}
	return kind == DEFINES_MACRO && name->macros;
}

static void collect_name(void *name, void *arg)
{
	struct name_search *search = arg;

	if (has_definition(name, search->kind))
		T_PUSH(search->t, &search->found, name);
}

name_list library_names(struct translation *t, enum definition_kind kind)
{
	struct name_search search = { .t = t, .kind = kind };

	table_for_each(&t->names, collect_name, &search);
	return search.found;
}

void library_offer_names(struct translation *t, enum definition_kind kind, struct nearest *nearest)
{
	if (!diagnostics_have_room(t))
		return;

	name_list names = library_names(t, kind);
	VEC_FOR_EACH(name, &names)
		nearest_offer(nearest, (*name)->text);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct name *const *)a)->text, (*(struct name *const *)b)->text);
}

void names_sort(name_list *names)
{
	if (names->count)
		qsort(names->items, names->count, sizeof(struct name *), compare_names);
}
