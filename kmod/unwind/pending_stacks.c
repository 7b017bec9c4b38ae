// SPDX-License-Identifier: GPL-2.0-or-later
/* Resolves pending stacks, by walking their snapshots as the tables arrive. */
#include "kmod/base/events.h"
#include "kmod/maps/mapped_file.h"
#include "kmod/maps/ranges.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/stack_owner.h"
#include "kmod/unwind/stacks.h"

/* The first timeout applies only while no other stack is being resolved. */
#define TIMEOUT_NS (20ULL * NSEC_PER_SEC)
#define PROGRESS_WITHIN_NS (10ULL * NSEC_PER_SEC)
#define HARD_TIMEOUT_NS (300ULL * NSEC_PER_SEC)

static bool locate_in_snapshot(void *mappings, u64 address, struct tc_code *ret)
{
	return ranges_locate(mappings, address, ret);
}

static void want_mapped_object_at(const struct ranges *mappings, u64 address)
{
	const struct code_range *range = ranges_find(mappings, address);

	if (range && range->mapped && !rcu_access_pointer(range->mapped->binding))
		mapped_file_want(range->mapped);
}

/* The frames beyond the first gap will need their tables too. */
static void want_mapped_objects(const struct tc_snapshot *snapshot)
{
	want_mapped_object_at(snapshot->mappings, snapshot->pc);
	for (u32 i = 0; i < snapshot->count; i++)
		if (!snapshot->words[i].is_gap)
			want_mapped_object_at(snapshot->mappings, snapshot->words[i].value);
}

static bool is_bound(u32 mapped_object_id)
{
	const struct mapped_object *mapped;
	bool bound;

	rcu_read_lock();
	mapped = mapped_object_peek(mapped_object_id);
	bound = !mapped || rcu_access_pointer(mapped->binding);
	rcu_read_unlock();
	return bound;
}

/* On a lane. Returns whether the stack is resolved or given up. */
static bool walk_again(struct slot *slot, struct tc_stack *stack, bool is_last_try)
{
	struct tc_context *context = lane_context(slot);
	struct tc_snapshot_walk replay = {
		.walk = { .frames = stacks_scratch(context),
			  .max_depth = stacks_of(slot)->max_depth },
		.snapshot = stack->snapshot,
		.locate = locate_in_snapshot,
	};
	struct tc_walk_result result = { .frames = replay.walk.frames, .flags = stack->data.flags };
	struct tc_stack *resolved;

	assert_on_lane();
	result.end = tc_snapshot_walk(&replay);
	result.depth = replay.walk.depth;
	if (!stack->snapshot->mappings)
		result.end = TC_END_NO_MAPPINGS;
	if (result.end == TC_END_PENDING) {
		stack->waits_for = replay.walk.code.id;
		if (!is_last_try)
			return false;
		result.end = TC_END_NO_TABLE;
	}

	resolved = result.flags & TC_STACK_NORMALIZED ? stacks_intern_normalized(context, &result) :
							stacks_intern(context, &result);
	if (resolved) {
		tc_stack_get(resolved);
		stack_add_owner(resolved, &stack->owner);
		smp_store_release(&stack->resolved, resolved);
	} else if (is_last_try) {
		WRITE_ONCE(stack->data.end, TC_END_NO_MEMORY);
	}
	return resolved || is_last_try;
}

static bool try_to_resolve(struct slot *slot, struct tc_stack *stack, u64 now)
{
	u64 age = now - min(now, stack->since_ns);
	bool is_last_try =
		slot_is_requested(slot, REQUEST_FORCE_STOP) || age > HARD_TIMEOUT_NS ||
		(age > TIMEOUT_NS && now - stacks_of(slot)->progress_ns > PROGRESS_WITHIN_NS);
	bool is_first_try = stack->waits_for == TC_MAPPED_OBJECT_NONE, is_done;
	struct lane_guard guard;

	if (!is_last_try && !is_bound(stack->waits_for))
		return false;

	lane_enter(&guard);
	is_done = walk_again(slot, stack, is_last_try);
	lane_leave(&guard);

	if (!is_done && is_first_try)
		want_mapped_objects(stack->snapshot);
	if (is_done && !is_last_try)
		stacks_of(slot)->progress_ns = now;
	return is_done;
}

/* No handler is looking at these snapshots any more, or will name these stacks in a record. */
static void retire_finished(struct slot *slot, struct tc_stack *finished)
{
	for (struct tc_stack *stack = finished; stack; stack = stack->next_listed) {
		struct tc_snapshot *snapshot = stack->retired_snapshot;
		struct lane_guard guard;

		/* A handler may have been taking it while it was resolved. */
		if (stack->resolved)
			stack_add_owner(stack->resolved, &stack->owner);
		ranges_put(snapshot->mappings);
		atomic64_sub(tc_snapshot_size(snapshot), &stacks_of(slot)->snapshot_bytes);
		lane_enter(&guard);
		tc_pool_free(lane_context(slot), snapshot, tc_snapshot_size(snapshot));
		lane_leave(&guard);
		stack->since_ns = tc_clock_ns();
		tc_stack_put(stack);
		atomic_dec(&stacks_of(slot)->pending);
		cond_resched();
	}
}

static void move_first(struct tc_stack **from, struct tc_stack **to)
{
	struct tc_stack *stack = *from;

	*from = stack->next_listed;
	stack->next_listed = *to;
	*to = stack;
}

void stacks_resolve_pending(struct slot *slot)
{
	struct stacks *stacks = stacks_of(slot);
	struct tc_stack *arrived = xchg(&stacks->arrived, NULL), *finished = NULL;
	u64 now = tc_clock_ns();

	might_sleep();
	lockdep_assert_held(&stacks->lock);
	while (arrived)
		move_first(&arrived, &stacks->waiting);

	for (struct tc_stack **link = &stacks->waiting; *link; cond_resched()) {
		struct tc_stack *stack = *link;

		if (try_to_resolve(slot, stack, now)) {
			stack->retired_snapshot = xchg(&stack->snapshot, NULL);
			move_first(link, &finished);
		} else {
			link = &stack->next_listed;
		}
	}
	if (!finished)
		return;

	event_post(TC_EVENT_STACKS, slot->id);
	synchronize_rcu();
	retire_finished(slot, finished);
	stacks->needs_merge = true;
}
