// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/library/library.h"

#include "translator/script/ir/program.h"
#include "translator/script/parse/parse.h"

static void note_alias(struct translation *t, struct name *name)
{
	if (!name->is_alias)
		T_PUSH(t, &t->library->aliases, name);
	name->is_alias = true;
}

bool library_is_own(struct translation *t, struct name *name)
{
	struct tapset_definition **last = &name->in_tapset;

	if (*last)
		return true;
	for (const struct index_entry *entry = NULL;
	     (entry = tapset_index_find(t->library->index, name->text, entry));) {
		*last = T_NEW(t, struct tapset_definition);
		(*last)->entry = entry;
		last = &(*last)->next;
		if (entry->kind == DEFINES_ALIAS)
			note_alias(t, name);
	}
	return name->in_tapset;
}

/* Makes names of all that the tapset defines of a kind. */
static void intern_all(struct translation *t, enum definition_kind kind)
{
	const struct tapset_index *index = t->library->index;

	for (u32 i = 0; i < index->count; i++) {
		if (index->entries[i].kind == kind)
			library_is_own(t, name_of(t, tapset_index_name(index, &index->entries[i])));
	}
}

struct name *library_find_alias(struct translation *t, const char *text)
{
	struct name *name = table_get_name(&t->names, text);

	if (!name && tapset_index_find(t->library->index, text, NULL))
		name = name_of(t, text);
	if (name)
		library_is_own(t, name);
	return name && name->is_alias ? name : NULL;
}

const name_list *library_aliases(struct translation *t)
{
	if (!t->library->has_all_aliases)
		intern_all(t, DEFINES_ALIAS);
	t->library->has_all_aliases = true;
	return &t->library->aliases;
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

	if (takes_one && node->children[0]->kind == NODE_NAME)
		node->children[0]->name->is_collection = true;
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

const struct location *library_excerpt(struct translation *t, const struct index_entry *entry)
{
	struct location excerpt = { .source = t->library->files.items[entry->file],
				    .offset = entry->offset,
				    .length = entry->length };

	if (!tapset_read(t, excerpt.source))
		return NULL;
	return arena_memdup(&t->arena, &excerpt, sizeof(excerpt));
}

static void parse_excerpt(struct translation *t, const struct index_entry *entry)
{
	struct library *library = t->library;
	const struct index_entry *entries = library->index->entries;
	definition_list definitions = {};
	size_t first = entry - entries;

	/* Of the entries that share an excerpt, the first stands for all. */
	while (first && entries[first - 1].file == entry->file &&
	       entries[first - 1].offset == entry->offset)
		first--;
	if (library->is_parsed[first])
		return;
	library->is_parsed[first] = true;

	const struct location *excerpt = library_excerpt(t, entry);
	if (excerpt && !parse_definitions(t, excerpt, &definitions))
		library_add(t, &definitions);
}

void library_load(struct translation *t, struct name *name, enum definition_kind kind)
{
	if (!library_is_own(t, name))
		return;
	for (struct tapset_definition *indexed = name->in_tapset; indexed;
	     indexed = indexed->next) {
		if (indexed->entry->kind == kind)
			parse_excerpt(t, indexed->entry);
	}
}

void library_use(struct translation *t, struct source *file)
{
	struct library *library = t->library;

	if (file->is_used)
		return;
	file->is_used = true;
	for (const struct index_entry *probe = NULL;
	     (probe = tapset_index_find(library->index, "", probe));) {
		if (library->files.items[probe->file] == file)
			parse_excerpt(t, probe);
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
	for (const struct tapset_definition *indexed = name->in_tapset; indexed;
	     indexed = indexed->next) {
		if (indexed->entry->kind == kind)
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

	intern_all(t, kind);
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
