/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot's stacks, and the worker that maintains them. It resolves pending stacks as their tables
 * arrive, merges array elements whose keys become equal, and frees what nothing refers to.
 */
#pragma once

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "kmod/slot/slot.h"
#include "kmod/unwind/first_copies.h"
#include "runtime/globals/stack_store.h"

/* For a walk's state: clearing it all would cost a tenth of a short stack. */
#if __has_attribute(uninitialized)
#define NOT_CLEARED __attribute__((uninitialized))
#else
#define NOT_CLEARED
#endif

/* Beyond max_depth, for a walk that starts in our own code. */
#define SPARE_FRAMES 1

struct stacks {
	struct tc_stack_store store; /* has no buckets if the script takes no stacks */
	u32 max_depth;		     /* 0 likewise */
	struct first_copies first_copies;

	/* Any context. */
	struct tc_stack *arrived; /* pending ones that the worker has not seen */
	atomic_t pending, added_since_sweep;
	atomic64_t early_reads, snapshot_bytes;
	struct delayed_work work;

	struct mutex lock;	  /* held by the worker, and while the control lane runs */
	struct tc_stack *waiting; /* each with a reference */
	bool needs_merge, is_closed;
	u64 progress_ns, swept_ns;
	/* For keeping a resolved stack until the reader has had time to ask for it. */
	u64 marked_ns, mark_read_ns, freeable_before_ns;
};

/* They follow their slot in memory, as netdev_priv() does, so a hit loads no pointer for them. */
#define SLOT_SIZE_WITH_STACKS (sizeof(struct slot) + sizeof(struct stacks))
static_assert(sizeof(struct slot) % __alignof__(struct stacks) == 0);

static inline struct stacks *stacks_of(struct slot *slot)
{
	return (struct stacks *)(slot + 1);
}

/* These may sleep. */
void stacks_init(struct stacks *stacks);
/* These two fail as runtime/quota.h does. */
int stacks_alloc(struct slot *slot);
int stacks_add_lane(struct slot *slot, struct tc_context *context);
/* No handler is running. Waits for pending stacks, unless the stop is forced, and merges. */
void stacks_flush(struct slot *slot);
/* From now on the worker does nothing. */
void stacks_close(struct stacks *stacks);
void stacks_release(struct stacks *stacks);
void stacks_describe(const struct stacks *stacks, struct tc_slot_info *info);

/* Any context but a handler. */
void stacks_maintain_now(struct stacks *stacks);
void stacks_object_was_bound(struct stacks *stacks);

/* Under RCU. The stack of that serial, or what it was resolved to; or NULL. */
struct tc_stack *stacks_find_serial(const struct stacks *stacks, u64 serial);

/* For the lane to walk into. */
static inline struct tc_frame *stacks_scratch(const struct tc_context *context)
{
	return context->host_lane;
}

/* On a lane. Both return NULL if the pool is dry. The second may change the result's frames. */
struct tc_stack *stacks_intern(struct tc_context *context, const struct tc_walk_result *result);
struct tc_stack *stacks_intern_normalized(struct tc_context *context,
					  struct tc_walk_result *result);

/* May sleep; under stacks->lock. Leaves on stacks->waiting those that still lack a table. */
void stacks_resolve_pending(struct slot *slot);
