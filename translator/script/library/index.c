// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the definitions in a file of our own tapset without lexing it, by its layout: each starts
 * in column 0, and nothing else there starts with the same words. A conditional at the top level
 * has its %( and %) in column 0 too, and is one excerpt.
 *
 * The parser cannot make the index, since it sees only one branch of each conditional, and the
 * lexer takes twenty times as long. test_script_library.c checks the index against the parser.
 */
#include "translator/script/library/index.h"

struct skimmer {
	struct index_builder *builder;
	const char *text;
	u16 file;
	u32 conditionals;
	u32 excerpt;	    /* where the current one starts */
	size_t first_entry; /* of that excerpt */
};

static inline bool skip_prefix(const char **at, const char *prefix)
{
	size_t length = 0;

	for (; prefix[length]; length++) {
		if ((*at)[length] != prefix[length])
			return false;
	}
	*at += length;
	return true;
}

static const char *skip_spaces(const char *at)
{
	while (*at == ' ' || *at == '\t' || *at == '\n')
		at++;
	return at;
}

/* A name ends at a space or at punctuation, but an alias's has dots in it. */
static size_t name_length(const char *at)
{
	size_t length = 0;

	while (is_word_character(at[length]) || at[length] == '.')
		length++;
	return length;
}

/* An excerpt reaches to where the next one starts. */
static void start_excerpt(struct skimmer *skimmer, const char *line)
{
	u32 offset = line - skimmer->text;

	if (skimmer->conditionals)
		return;
	for (; skimmer->first_entry < skimmer->builder->entries.count; skimmer->first_entry++)
		skimmer->builder->entries.items[skimmer->first_entry].length =
			offset - skimmer->excerpt;
	skimmer->excerpt = offset;
}

static void add_entry(struct skimmer *skimmer, enum definition_kind kind, const char *name,
		      size_t length)
{
	struct index_builder *builder = skimmer->builder;
	struct index_entry entry = { .name = builder->names.size,
				     .offset = skimmer->excerpt,
				     .file = skimmer->file,
				     .kind = kind };
	bool is_macro = kind == DEFINES_MACRO;
	char *copy = buffer_extend(&builder->names, is_macro + length + 1);

	if (is_macro)
		*copy++ = '@';
	memcpy(copy, name, length);
	VEC_PUSH(&builder->entries, entry);
}

/* Each global that is not the first of its line follows a comma. */
static void skim_globals(struct skimmer *skimmer, const char *at)
{
	do {
		at = skip_spaces(at);
		add_entry(skimmer, DEFINES_GLOBAL, at, name_length(at));
		at += strcspn(at, ",\n");
	} while (*at++ == ',');
}

static void skim_probe(struct skimmer *skimmer, const char *at)
{
	if (at[strcspn(at, "={")] != '=') {
		add_entry(skimmer, DEFINES_PROBE, "", 0);
		return;
	}
	do {
		at = skip_spaces(at);

		size_t length = strcspn(at, " \t\n,+=");
		add_entry(skimmer, DEFINES_ALIAS, at, length);
		at = skip_spaces(at + length);
	} while (*at++ == ',');
}

static void skim_line(struct skimmer *skimmer, const char *line)
{
	const char *at = line;
	bool is_private = skip_prefix(&at, "private ");

	if (skip_prefix(&at, "probe ")) {
		start_excerpt(skimmer, line);
		skim_probe(skimmer, at);
	} else if (skip_prefix(&at, "function ")) {
		start_excerpt(skimmer, line);
		add_entry(skimmer, DEFINES_FUNCTION, at, name_length(at));
	} else if (skip_prefix(&at, "global ") || is_private) {
		start_excerpt(skimmer, line);
		skim_globals(skimmer, at);
	} else if (skip_prefix(&at, "@define ")) {
		start_excerpt(skimmer, line);
		add_entry(skimmer, DEFINES_MACRO, at, name_length(at));
	} else if (skip_prefix(&at, "%(")) {
		start_excerpt(skimmer, line);
		skimmer->conditionals++;
	} else if (skip_prefix(&at, "%)") && skimmer->conditionals) {
		skimmer->conditionals--;
	}
}

void tapset_index_skim(struct index_builder *builder, u16 file, const char *text, u32 size)
{
	struct skimmer skimmer = { .builder = builder,
				   .text = text,
				   .file = file,
				   .first_entry = builder->entries.count };

	for (const char *line = text; line; line = line[0] ? line + 1 : NULL) {
		if (*line == 'p' || *line == 'f' || *line == 'g' || *line == '@' || *line == '%')
			skim_line(&skimmer, line);
		line = strchrnul(line, '\n');
	}
	skimmer.conditionals = 0;
	start_excerpt(&skimmer, text + size);
}

static u32 bucket_of(const char *name)
{
	u32 hash = 0;

	while (*name)
		hash = hash * 33 + (u8)*name++;
	return hash % TAPSET_INDEX_BUCKETS;
}

void tapset_index_finish(struct index_builder *builder, struct buffer *to)
{
	struct tapset_index *index = buffer_extend(
		to, sizeof(*index) + builder->entries.count * sizeof(struct index_entry));

	index->count = builder->entries.count;
	for (u32 number = index->count; number; number--) {
		struct index_entry *entry = &index->entries[number - 1];

		*entry = builder->entries.items[number - 1];

		u32 *bucket = &index->buckets[bucket_of(builder->names.data + entry->name)];
		entry->next = *bucket;
		*bucket = number;
	}
	buffer_add(to, buffer_text(&builder->names), builder->names.size);
	VEC_FREE(&builder->entries);
	buffer_release(&builder->names);
}

const char *tapset_index_name(const struct tapset_index *index, const struct index_entry *entry)
{
	return (const char *)&index->entries[index->count] + entry->name;
}

const struct index_entry *tapset_index_find(const struct tapset_index *index, const char *name,
					    const struct index_entry *after)
{
	for (u32 number = after ? after->next : index->buckets[bucket_of(name)]; number;) {
		const struct index_entry *entry = &index->entries[number - 1];

		if (!strcmp(tapset_index_name(index, entry), name))
			return entry;
		number = entry->next;
	}
	return NULL;
}
