/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An address space's code, as an immutable sorted array: a process's executable mappings, or the
 * kernel and its modules. Handlers read it under RCU; a change makes a new one.
 */
#pragma once

#include <linux/refcount.h>

#include "kmod/place.h"
#include "runtime/stack/stride.h"

#define MAX_RANGES 1600

enum range_kind {
	RANGE_CODE,
	RANGE_UNTRACKED,  /* a file for which there was no room to make a place */
	RANGE_TRAMPOLINE, /* where uprobes single-step, and where return probes return to */
	RANGE_DATA,	  /* the kernel's and its modules', for names */
};

struct code_range {
	u64 start, end;
	u64 bias;	     /* an address less this is a frame's offset */
	struct place *place; /* with a reference; NULL for anonymous memory */
	enum range_kind kind;
};

struct ranges {
	struct rcu_head rcu;
	refcount_t references;
	u32 count, capacity;
	bool is_partial; /* some did not fit */
	struct code_range items[];
};

struct ranges *ranges_alloc(u32 capacity, gfp_t gfp);
/* Ranges come by rising address. This takes a reference of its own to the place. */
void ranges_append(struct ranges *ranges, const struct code_range *range);
/* A copy of old, which may be NULL, with nothing from start to end but added, which may be too. */
struct ranges *ranges_replace(const struct ranges *old, u64 start, u64 end,
			      const struct code_range *added, gfp_t gfp);
/* Not from a handler. Accepts NULL. */
void ranges_put(struct ranges *ranges);

/* The rest are for any context, under RCU, and accept NULL. */

/* The first range that ends after address, or NULL. */
static __always_inline const struct code_range *ranges_first_after(const struct ranges *ranges,
								   u64 address)
{
	const struct code_range *low;

	if (!ranges || !ranges->count)
		return NULL;
	low = ranges->items;
	for (size_t left = ranges->count; left > 1; left -= left / 2)
		if (low[left / 2 - 1].end <= address)
			low += left / 2;
	return low->end > address ? low : NULL;
}

/* A tc_span_fn for a host whose mappings are ranges. */
static __always_inline bool ranges_find_span(const struct tc_stride_host *host, u64 address,
					     struct tc_span *ret)
{
	const struct ranges *ranges = host->mappings;
	const struct code_range *range;

	/* Or parts of this rare search are kept in registers that the stride needs. */
	OPTIMIZER_HIDE_VAR(ranges);
	range = ranges_first_after(ranges, address);
	if (!range || range->start > address || range->kind != RANGE_CODE || !range->place ||
	    range->end - range->bias > U32_MAX)
		return false;
	ret->start = range->start;
	ret->size = range->end - range->start;
	ret->label_bias = (struct tc_frame){ .place = range->place->id }.label - range->bias;
	return true;
}

bool ranges_overlap(const struct ranges *ranges, u64 start, u64 end);
const struct code_range *ranges_find(const struct ranges *ranges, u64 address);
/* The last range that ends at or before address. */
const struct code_range *ranges_find_below(const struct ranges *ranges, u64 address);
bool ranges_locate(const struct ranges *ranges, u64 address, struct tc_code *ret);
/* The frame for an address that no walk found. */
struct tc_frame ranges_frame(const struct ranges *ranges, u64 pc, bool is_return,
			     enum tc_found_by found_by);
