/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the two ways to find entries share: the code of one inlined copy, or of one of its lines. */
#pragma once

#include "translator/probes/debuginfo/entries.h"
#include "translator/probes/debuginfo/function_body.h"

#define NO_CODE "the compiler has left no code of it"
#define MERGED_CODE "the compiler has merged its code with other code"

struct region {
	struct function_body *body;
	u32 instance;
	source_position line; /* with no column; 0 for the whole instance */
	struct entry_points entries;
};

/* Whether a node is code of the region, if that were about this instance. */
bool region_holds(const struct region *region, u32 instance, u32 node);
/* A store, a call or a branch, which compilers do not run on speculation. */
bool node_has_effect(const struct function_body *body, u32 node);
/* Whether a loop around the region may run several of its rounds at once. */
bool region_may_be_vectorised(const struct region *region, const struct natural_loop *loop);

void region_set_inexact(struct region *region, const char *why_inexact);
/* Adds an entry at node. The edges from those in `again` to its block's start are no new hits. */
struct entry_point *region_add_entry(struct region *region, u32 node, const node_list *again);

/* entries_marked.c: by gcc's markers. False if it has left none that can be used. */
bool region_find_marked_entries(struct region *region);
/* entries_inferred.c: by the instructions alone. */
void region_infer_entries(struct region *region);
