/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The value of a stack in a script: a pointer to an interned, immutable struct tc_stack, or NULL
 * for "". Equal stacks are the same pointer. Such a pointer stays valid until the handler returns;
 * a global or an array that keeps it longer holds a reference. All of this is safe in any context
 * and accepts NULL.
 *
 * A pending stack waits for an unwind table. It then gets a resolved stack, which replaces it.
 */
#pragma once

#include "runtime/stack/frame.h"

enum tc_stack_state {
	TC_STACK_LIVE,
	TC_STACK_IDLE, /* unreferenced at the last sweep, and untouched since */
	TC_STACK_DEAD,
};

/* The host's note of the task that a stack was first taken from. */
struct tc_stack_owner {
	u32 process; /* its pid plus one; 0 for none */
	u32 tid;
	u64 cgroup_id;
	char comm[16];
};

struct tc_stack {
	struct tc_stack *next;	      /* in its hash bucket */
	struct tc_stack *next_listed; /* among those to be resolved, or freed */
	struct tc_stack *resolved;
	struct tc_stack *normalized;	      /* with a reference, once it has been asked for */
	struct tc_snapshot *snapshot;	      /* what a pending stack is resolved from */
	struct tc_snapshot *retired_snapshot; /* until no handler compares with it */
	u64 hash;
	atomic_t references;
	u32 state;     /* enum tc_stack_state */
	bool printed;  /* a record names this pending stack by its serial */
	u32 waits_for; /* the mapped object that a pending stack needs next */
	u64 since_ns;  /* when it began to wait; once resolved, when it last had to be kept */
	struct tc_stack_owner owner;
	struct tc_stack_data data;
};

/* Tells the sweeper that the stack is in use. Returns false if it is too late for that. */
static inline bool tc_stack_touch(struct tc_stack *stack)
{
	return likely(READ_ONCE(stack->state) == TC_STACK_LIVE) ||
	       cmpxchg(&stack->state, TC_STACK_IDLE, TC_STACK_LIVE) != TC_STACK_DEAD;
}

static inline void tc_stack_get(struct tc_stack *stack)
{
	if (stack)
		atomic_inc(&stack->references);
}

static inline void tc_stack_put(struct tc_stack *stack)
{
	if (!stack)
		return;
	/* The handler may still hold the pointer. */
	tc_stack_touch(stack);
	smp_mb();
	atomic_dec(&stack->references);
}

/* The resolved stack if there is one, and else the stack itself. */
static inline struct tc_stack *tc_stack_current(struct tc_stack *stack)
{
	struct tc_stack *resolved = stack ? smp_load_acquire(&stack->resolved) : NULL;

	return resolved ? resolved : stack;
}

/* A stable order for sorting: by addresses, innermost first. */
int tc_stack_compare(const struct tc_stack *a, const struct tc_stack *b);

/* The size of the stack in a record, a multiple of 8. Pass what tc_stack_current() gave. */
static inline u32 tc_stack_data_size(const struct tc_stack *stack)
{
	return sizeof(struct tc_stack_data) +
	       (stack ? stack->data.depth * sizeof(struct tc_frame) : 0);
}

/* Both write tc_stack_data_size() bytes. The second is for a ring, and takes NULL. */
void tc_stack_copy(const struct tc_stack *stack, struct tc_stack_data *to);
void tc_stack_write(struct tc_stack *stack, struct tc_stack_data *to);
