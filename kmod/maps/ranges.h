/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An address space's code, in order: a process's executable mappings, or the kernel and its
 * modules.
 *
 * It is an immutable B+ tree, which for most processes is one leaf. Handlers read it under RCU. A
 * change makes a new tree that shares all but a few nodes with the old, so its cost hardly grows
 * with the number of ranges.
 */
#pragma once

#include <linux/refcount.h>

#include "kmod/maps/mapped_object.h"
#include "runtime/stack/cached_walk.h"

#define RANGES_MAX_LEVELS 6

enum range_kind {
	RANGE_CODE,
	RANGE_UNTRACKED, /* a file for which there was no room to make a mapped object */
	RANGE_DATA,	 /* the kernel's and its modules', for names */
};

struct code_range {
	u64 start, end;
	u64 bias; /* an address less this is a frame's offset */
	union {
		struct mapped_object *mapped; /* with a reference; NULL for anonymous memory */
		struct ranges *child; /* likewise, above the leaves: all from start to end */
	};
	enum range_kind kind;
	u32 generation; /* of generated code, which has no mapped object; see TC_FRAME_GENERATED */
};

struct ranges {
	struct rcu_head rcu;
	refcount_t references;
	u8 count, capacity;
	u8 height; /* 0 for a leaf */
	bool has_objects, has_untracked;
	struct code_range items[];
};

/* Makes a tree from its left end to its right. */
struct ranges_builder {
	gfp_t gfp;
	u32 max_count; /* of ranges, so that a small tree gets a small leaf */
	bool has_failed;
	struct ranges *open[RANGES_MAX_LEVELS]; /* the last node of each level; or NULL */
};

/*
 * ranges_build.c. None is for a handler. Without memory, or over the limit on it, they give NULL.
 */

/* Ranges come by rising address. This takes a reference of its own to the mapped object. */
void ranges_append(struct ranges_builder *builder, const struct code_range *range);
struct ranges *ranges_finish(struct ranges_builder *builder);
/* A copy of old, which may be NULL, with nothing from start to end but added, which may be too. */
struct ranges *ranges_replace(const struct ranges *old, u64 start, u64 end,
			      const struct code_range *added, gfp_t gfp);
/* Accepts NULL. */
void ranges_put(struct ranges *ranges);
/* May sleep. Waits until the trees that have been put have let go of their mapped objects. */
void ranges_barrier(void);

/* The rest are for any context, under RCU or with a reference, and accept NULL. */

/* The node is not empty. Its first item that ends after address, or else its last. */
static __always_inline const struct code_range *ranges_item_after(const struct ranges *node,
								  u64 address)
{
	const struct code_range *low = node->items;

	for (size_t left = node->count; left > 1; left -= left / 2)
		if (low[left / 2 - 1].end <= address)
			low += left / 2;
	return low;
}

/* The first range that ends after address, or NULL. */
static __always_inline const struct code_range *ranges_first_after(const struct ranges *ranges,
								   u64 address)
{
	const struct code_range *item;

	if (!ranges || !ranges->count)
		return NULL;
	for (;; ranges = item->child) {
		item = ranges_item_after(ranges, address);
		if (likely(!ranges->height))
			return item->end > address ? item : NULL;
	}
}

/* A tc_span_fn for a host whose mappings are ranges. */
static __always_inline bool ranges_find_span(const struct tc_cached_walk_host *host, u64 address,
					     struct tc_code_span *ret)
{
	const struct ranges *ranges = host->mappings;
	const struct code_range *range;

	/* Or parts of this rare search are kept in registers that the cached walk needs. */
	OPTIMIZER_HIDE_VAR(ranges);
	range = ranges_first_after(ranges, address);
	if (!range || range->start > address || range->kind != RANGE_CODE || !range->mapped ||
	    range->end - range->bias > U32_MAX)
		return false;
	ret->start = range->start;
	ret->size = range->end - range->start;
	ret->key_bias = (struct tc_frame){ .id = range->mapped->id }.key - range->bias;
	return true;
}

bool ranges_overlap(const struct ranges *ranges, u64 start, u64 end);
const struct code_range *ranges_find(const struct ranges *ranges, u64 address);
/* The last range that ends at or before address. */
const struct code_range *ranges_find_below(const struct ranges *ranges, u64 address);
/* The first range for whose mapped object stops() returns true. A linear search. */
const struct code_range *ranges_search(const struct ranges *ranges,
				       bool (*stops)(struct mapped_object *mapped, void *arg),
				       void *arg);
bool ranges_locate(const struct ranges *ranges, u64 address, struct tc_code *ret);
/* The frame for an address that no walk found. */
struct tc_frame ranges_frame(const struct ranges *ranges, u64 pc, bool is_return,
			     enum tc_found_by found_by);
