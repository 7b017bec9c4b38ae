/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot's interned stacks. Handlers look up and insert without a lock. One worker at a time
 * removes, in three steps with a wait for all running handlers between them: tc_stack_age(),
 * tc_stack_store_unlink_idle(), tc_stack_free().
 */
#pragma once

#include "runtime/exec/context.h"
#include "runtime/stack/snapshot.h"
#include "runtime/stack/stack.h"

struct tc_stack_store {
	struct tc_stack **buckets;
	u32 bucket_mask;
	u64 seed; /* so that a traced program cannot choose its bucket */
	atomic_t count;
	atomic_t last_serial;
};

/* What a walk found. */
struct tc_walk_result {
	struct tc_frame *frames;
	u32 depth;
	enum tc_stack_end end;
	u32 flags;			    /* enum tc_stack_flag */
	const struct tc_snapshot *snapshot; /* with TC_END_PENDING */
};

/* May sleep. The stacks themselves live in the program's pool, and go with it. */
int tc_stack_store_init(struct tc_stack_store *store, u64 memory_max, u64 seed);
void tc_stack_store_release(struct tc_stack_store *store);

static inline size_t tc_stack_store_size(const struct tc_stack_store *store)
{
	return tc_alloc_size((store->bucket_mask + 1) * sizeof(struct tc_stack *));
}

/* Runs on the context's lane. NULL if the pool is dry. */
struct tc_stack *tc_stack_store_intern(struct tc_stack_store *store, struct tc_context *context,
				       const struct tc_walk_result *result, bool *is_new);

/* On a lane. Finds a stack with TC_STACK_NORMALIZED, and never adds one. */
struct tc_stack *tc_stack_store_find_normalized(const struct tc_stack_store *store,
						const struct tc_walk_result *result);

/* The caller keeps the worker from freeing, as a handler does. */
struct tc_stack *tc_stack_store_find_serial(const struct tc_stack_store *store, u64 serial);

/* For the worker; may sleep. visit must not unlink. */
void tc_stack_store_for_each(const struct tc_stack_store *store,
			     void (*visit)(struct tc_stack *stack, void *arg), void *arg);

/* Marks an unreferenced stack as idle. Returns true if it is idle now. */
bool tc_stack_age(struct tc_stack *stack);

/* May sleep. Unlinks the stacks that have stayed idle, and returns them chained by next_listed. */
struct tc_stack *tc_stack_store_unlink_idle(struct tc_stack_store *store);

/* Runs on the context's lane, and frees the snapshot too. */
void tc_stack_free(struct tc_context *context, struct tc_stack *stack);
