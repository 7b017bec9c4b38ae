/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every definition that a name can refer to: the script's, those of the -I folders, and our
 * tapset's. The tapset is only skimmed for names, and a definition is parsed when it is asked for.
 */
#pragma once

#include "translator/script/definition.h"

typedef VEC(struct name *) name_list;

/* A stretch of a tapset file that can be parsed by itself. */
struct excerpt {
	struct location stretch;
	bool is_parsed;
};

struct mention {
	struct mention *next;
	struct excerpt *excerpt;
	enum definition_kind kind;
};

struct library {
	name_list aliases;
	/*
	 * The script's, and then those of each library file that is used. Grows while it is read.
	 */
	definition_list probes;
	definition_list unused_probes;
	VEC(struct excerpt *) unparsed_probes;
	VEC(struct source *) files;
	/* The files of the search path that are not loaded yet, and what was looked for in them. */
	string_list installed, searched;
};

/* Reads the tapset and the -I folders. */
void library_open(struct translation *t);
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
/* Notes where each name of one of our tapset's files is defined. */
void library_skim(struct translation *t, struct source *file);
void library_mention(struct translation *t, struct name *name, enum definition_kind kind,
		     struct excerpt *excerpt);
void library_add(struct translation *t, const definition_list *definitions);

/* Afterwards name->definitions, or name->macros, has all those of the kind. */
void library_load(struct translation *t, struct name *name, enum definition_kind kind);
/* Something of this file's is used, and so its probes are. */
void library_use(struct translation *t, struct source *file);

/* The names that have such a definition, in no order. */
name_list library_names(struct translation *t, enum definition_kind kind);
void library_offer_names(struct translation *t, enum definition_kind kind, struct nearest *nearest);
void names_sort(name_list *names);
