/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pool from the inside; context.h has its use. */
#pragma once

#include "runtime/exec/context.h"
#include "runtime/exec/slab.h"

#define TC_POOL_CLASSES 20
#define TC_POOL_CACHED_CLASSES 12

struct tc_block {
	struct tc_block *next;
};

/* A lane's own free blocks. */
struct tc_pool_cache {
	struct tc_block *blocks[TC_POOL_CACHED_CLASSES];
	u8 counts[TC_POOL_CACHED_CLASSES];
	int refusal; /* why its last allocation failed: a negative errno */
};

struct tc_pool {
	struct tc_program *program;
	/*
	 * Like a shrinker. Frees a bounded amount, and returns false if there was none to be had.
	 */
	bool (*reclaim)(struct tc_context *context);
	bool is_used; /* until then it keeps no reserve */
	bool lacks_run;
	u64 failures;
	u64 used_when_full;
	struct tc_block *orphans; /* freed while the lock could not be had */

	u64 lock;
	u64 used;		  /* bytes in blocks that are out */
	struct tc_block *adopted; /* orphans that are being given back */
	struct tc_list_node *partial[TC_POOL_CLASSES];
	struct tc_slabs slabs;
};

void tc_pool_init(struct tc_pool *pool, struct tc_program *program, bool is_used,
		  bool (*reclaim)(struct tc_context *context));
void tc_pool_release(struct tc_pool *pool);

/* As tc_pool_alloc(), but zeroed, and a failure is raised. */
void *tc_pool_take(struct tc_context *context, u32 size);
/* Makes the instruction fail as fits the lane's last refusal. It must have had no effect yet. */
void tc_raise_no_memory(struct tc_context *context);
