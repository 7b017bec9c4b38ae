/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every definition that a name can refer to: the script's, those of the -I folders, and our
 * tapset's. The tapset is only indexed, and a definition is parsed when it is asked for.
 */
#pragma once

#include "translator/script/library/index.h"

typedef VEC(struct name *) name_list;

/* A definition in our tapset. */
struct tapset_definition {
	struct tapset_definition *next;
	const struct index_entry *entry;
};

struct library {
	name_list aliases; /* see library_aliases() */
	bool has_all_aliases;
	/*
	 * The script's, and then those of each library file that is used. Grows while it is read.
	 */
	definition_list probes;
	definition_list unused_probes;
	/* The tapset. A file has no text until tapset_read(). */
	const struct tapset_index *index;
	VEC(struct source *) files;
	bool *is_parsed; /* each entry's excerpt */
	/* The files of the search path that are not loaded yet, and what was looked for in them. */
	string_list installed, searched;
};

/* Reads the tapset and the -I folders. */
void library_open(struct translation *t);
/* Makes these the tapset's files, and takes their index from the cache or builds it. */
void tapset_open(struct translation *t, const string_list *paths);
/* Returns whether the file now has its text. A failure has been reported. */
bool tapset_read(struct translation *t, struct source *file);
/* The .stp and .stpm files below a folder; none if it cannot be read. */
string_list library_list_folder(struct translation *t, const char *folder);
int library_read_file(struct translation *t, const char *path, struct buffer *to);
/* Unless it may replace them, the file's definitions of our tapset's names are left out. */
void library_add_file(struct translation *t, const char *path, const struct buffer *text,
		      bool may_replace);
/*
 * For a name that nothing else defines: loads the tapsets of applications that have a function of
 * that name, or aliases that start with it. Returns whether there were any.
 */
bool library_search(struct translation *t, const char *word, enum definition_kind kind);
void library_add(struct translation *t, const definition_list *definitions);

/* The range of a file that holds the entry's definition; NULL if the file cannot be read. */
const struct location *library_excerpt(struct translation *t, const struct index_entry *entry);
/* Whether our tapset defines the name. Afterwards name->in_tapset says where. */
bool library_is_own(struct translation *t, struct name *name);
/* Afterwards name->definitions, or name->macros, has all those of the kind. */
void library_load(struct translation *t, struct name *name, enum definition_kind kind);
/* Something of this file's is used, and so its probes are. */
void library_use(struct translation *t, struct source *file);

/* The alias of that name, or NULL; and all aliases, in no order. */
struct name *library_find_alias(struct translation *t, const char *text);
const name_list *library_aliases(struct translation *t);
/* The names that have such a definition, in no order. */
name_list library_names(struct translation *t, enum definition_kind kind);
void library_offer_names(struct translation *t, enum definition_kind kind, struct nearest *nearest);
void names_sort(name_list *names);
