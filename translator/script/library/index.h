/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where each name of our tapset is defined. The index holds no pointers, so that the cache can keep
 * it: a translation then reads only the files that its script uses.
 */
#pragma once

#include "translator/script/ir/definition.h"

enum { TAPSET_INDEX_BUCKETS = 4096 };

/* One name's definition. Probes that are no aliases go by the name "". */
struct index_entry {
	u32 name;	    /* an offset into the names */
	u32 next;	    /* in its bucket, counted from 1; or 0 */
	u32 offset, length; /* of the excerpt, which several entries may share */
	u16 file;
	u16 kind; /* enum definition_kind */
};

/* The entries are in the order of the files. Their names follow them, each with a NUL. */
struct tapset_index {
	u32 count;
	u32 buckets[TAPSET_INDEX_BUCKETS];
	struct index_entry entries[];
};

/* Zeroed means empty. */
struct index_builder {
	VEC(struct index_entry) entries;
	struct buffer names;
};

/* Adds the definitions of a file, whose text ends in a NUL. */
void tapset_index_skim(struct index_builder *builder, u16 file, const char *text, u32 size);
/* Writes a struct tapset_index, and releases the builder. */
void tapset_index_finish(struct index_builder *builder, struct buffer *to);

const char *tapset_index_name(const struct tapset_index *index, const struct index_entry *entry);
/* The name's first entry if `after` is NULL, and otherwise its next one; NULL after the last. */
const struct index_entry *tapset_index_find(const struct tapset_index *index, const char *name,
					    const struct index_entry *after);
