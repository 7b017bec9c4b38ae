// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/stacks.h"

#include <linux/mm.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "kmod/base/workqueues.h"
#include "kmod/maps/process_maps.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/step_cache.h"
#include "runtime/globals/stack_merge.h"
#include "runtime/load/program.h"

#define MAINTAIN_PERIOD HZ
#define SWEEP_PERIOD_NS (5ULL * NSEC_PER_SEC)
#define QUIET_SWEEP_PERIOD_NS (60ULL * NSEC_PER_SEC)
#define SWEEP_AFTER_STACKS 2048

#define READER_GRACE_NS (60ULL * NSEC_PER_SEC)

static struct slot *slot_of_stacks(struct stacks *stacks)
{
	return (struct slot *)stacks - 1;
}

/* The process may have changed its mappings since the walk, and then the new ones serve. */
static struct ranges *get_mappings(struct ranges *walked)
{
	struct ranges *ranges = walked;

	if (!ranges || refcount_inc_not_zero(&ranges->references))
		return ranges;
	ranges = process_maps_ranges(current->mm);
	return ranges && refcount_inc_not_zero(&ranges->references) ? ranges : NULL;
}

static noinline void register_new_stack(struct slot *slot, struct tc_stack *stack)
{
	struct stacks *stacks = stacks_of(slot);
	int added = atomic_inc_return(&stacks->added_since_sweep);

	mapped_objects_get_frames(stack->data.frames, stack->data.depth);
	if (stack->snapshot) {
		stack->snapshot->mappings = get_mappings(stack->snapshot->mappings);
		stack->waits_for = TC_MAPPED_OBJECT_NONE;
		stack->since_ns = tc_clock_ns();
		tc_stack_get(stack);
		atomic_inc(&stacks->pending);
		atomic64_add(tc_snapshot_size(stack->snapshot), &stacks->snapshot_bytes);
		do {
			stack->next_listed = READ_ONCE(stacks->arrived);
		} while (cmpxchg(&stacks->arrived, stack->next_listed, stack) !=
			 stack->next_listed);
	}
	if (stack->data.end == TC_END_PENDING || added == 1 || added == SWEEP_AFTER_STACKS)
		slot_defer(slot, DEFER_STACKS);
}

struct tc_stack *stacks_intern(struct tc_context *context, const struct tc_walk_result *result)
{
	struct slot *slot = slot_of_context(context);
	bool is_new, may_sleep = context->may_sleep;
	struct tc_stack *stack;

	if (!context->is_control)
		assert_on_lane();
	/* The result may point to this CPU's memory, so a report must stay on it. */
	context->may_sleep = context->is_control;
	stack = tc_stack_store_intern(&stacks_of(slot)->store, context, result, &is_new);
	context->may_sleep = may_sleep;
	if (unlikely(is_new))
		register_new_stack(slot, stack);
	return tc_stack_current(stack);
}

struct tc_stack *stacks_intern_normalized(struct tc_context *context, struct tc_walk_result *result)
{
	struct stacks *stacks = stacks_of(slot_of_context(context));
	struct tc_stack *stack;

	result->flags |= TC_STACK_NORMALIZED;
	/* Most files have no other copy, so the frames are first tried as they are. */
	stack = tc_stack_store_find_normalized(&stacks->store, result);
	if (likely(stack))
		return tc_stack_current(stack);
	first_copies_apply(&stacks->first_copies, result->frames, result->depth);
	return stacks_intern(context, result);
}

static void merge_resolved(struct slot *slot)
{
	lockdep_assert_held(&stacks_of(slot)->lock);
	while (stacks_of(slot)->needs_merge && !slot_is_requested(slot, REQUEST_FORCE_STOP)) {
		struct lane_guard guard;
		int err;

		lane_enter(&guard);
		err = tc_program_merge_resolved_stacks(lane_context(slot));
		lane_leave(&guard);
		if (err == -EBUSY)
			return;
		stacks_of(slot)->needs_merge = err;
		cond_resched();
	}
}

/* Moves freeable_before_ns up to a time whose records were all read a while ago. */
static void follow_reader(struct stacks *stacks, u64 now)
{
	struct rings *rings = &slot_of_stacks(stacks)->rings;

	if (!stacks->mark_read_ns && rings_mark_was_read(rings))
		stacks->mark_read_ns = now;
	if (stacks->mark_read_ns && now - stacks->mark_read_ns > READER_GRACE_NS) {
		stacks->freeable_before_ns = stacks->marked_ns;
		stacks->marked_ns = now;
		stacks->mark_read_ns = 0;
		rings_mark(rings);
	}
}

struct aging {
	struct stacks *stacks;
	bool found_idle;
};

static void note_unmerged(struct tc_stack *stack, void *stacks)
{
	if (stack->resolved && atomic_read(&stack->references))
		((struct stacks *)stacks)->needs_merge = true;
}

static void age_stack(struct tc_stack *stack, void *arg)
{
	struct aging *aging = arg;

	/* A handler may have moved it behind the last merge. */
	note_unmerged(stack, aging->stacks);
	if (!READ_ONCE(stack->printed) || stack->since_ns < aging->stacks->freeable_before_ns)
		aging->found_idle |= tc_stack_age(stack);
}

static void sweep(struct slot *slot)
{
	struct aging aging = { .stacks = stacks_of(slot) };
	struct tc_stack *dead;

	lockdep_assert_held(&stacks_of(slot)->lock);
	tc_stack_store_for_each(&stacks_of(slot)->store, age_stack, &aging);
	if (!aging.found_idle)
		return;
	synchronize_rcu();
	/* A report outlasts that, and may hold a stack that it found before. */
	if (report_lane_is_taken(&slot->report))
		return;
	dead = tc_stack_store_unlink_idle(&stacks_of(slot)->store);
	synchronize_rcu();

	for (struct tc_stack *stack = dead; stack; stack = dead) {
		struct lane_guard guard;

		dead = stack->next_listed;
		mapped_objects_put_frames(stack->data.frames, stack->data.depth);
		tc_stack_put(stack->resolved);
		tc_stack_put(stack->normalized);
		lane_enter(&guard);
		tc_stack_free(lane_context(slot), stack);
		lane_leave(&guard);
		cond_resched();
	}
}

static bool sweep_is_due(const struct stacks *stacks, u64 now)
{
	int added = atomic_read(&stacks->added_since_sweep);

	return added >= SWEEP_AFTER_STACKS ||
	       now - stacks->swept_ns > (added ? SWEEP_PERIOD_NS : QUIET_SWEEP_PERIOD_NS);
}

static void maintain(struct work_struct *work)
{
	struct stacks *stacks = container_of(to_delayed_work(work), struct stacks, work);
	struct slot *slot = slot_of_stacks(stacks);
	u64 now;

	mutex_lock(&stacks->lock);
	if (stacks->is_closed)
		goto unlock;
	stacks_resolve_pending(slot);
	now = tc_clock_ns();
	follow_reader(stacks, now);
	/* What the end probes have printed must keep its mapped objects until the slot is removed.
	 */
	if (sweep_is_due(stacks, now) && READ_ONCE(slot->is_running)) {
		atomic_set(&stacks->added_since_sweep, 0);
		stacks->swept_ns = now;
		sweep(slot);
	}
	merge_resolved(slot);
	if (atomic_read(&stacks->store.count))
		queue_delayed_work(tracectl_workqueue, &stacks->work, MAINTAIN_PERIOD);
unlock:
	mutex_unlock(&stacks->lock);
}

void stacks_maintain_now(struct stacks *stacks)
{
	assert_off_lane();
	mod_delayed_work(tracectl_workqueue, &stacks->work, 0);
}

void stacks_object_was_bound(struct stacks *stacks)
{
	if (atomic_read(&stacks->pending))
		stacks_maintain_now(stacks);
}

void stacks_flush(struct slot *slot)
{
	struct stacks *stacks = stacks_of(slot);

	might_sleep();
	if (!stacks->max_depth)
		return;
	mutex_lock(&stacks->lock);
	for (stacks_resolve_pending(slot); stacks->waiting; stacks_resolve_pending(slot))
		schedule_timeout_idle(HZ / 100);
	tc_stack_store_for_each(&stacks->store, note_unmerged, stacks);
	merge_resolved(slot);
	mutex_unlock(&stacks->lock);
}

struct tc_stack *stacks_find_serial(const struct stacks *stacks, u64 serial)
{
	assert_in_rcu();
	return stacks->max_depth ?
		       tc_stack_current(tc_stack_store_find_serial(&stacks->store, serial)) :
		       NULL;
}

void stacks_describe(const struct stacks *stacks, struct tc_slot_info *info)
{
	info->stacks = atomic_read(&stacks->store.count);
	info->stacks_pending = atomic_read(&stacks->pending);
	info->stack_early_reads = atomic64_read(&stacks->early_reads);
}

void stacks_init(struct stacks *stacks)
{
	mutex_init(&stacks->lock);
	INIT_DELAYED_WORK(&stacks->work, maintain);
}

static int alloc_first_copies(struct slot *slot)
{
	struct first_copies *copies = &stacks_of(slot)->first_copies;

	if (!(tc_program_needs(slot->program) & TC_NEED_USER_STACKS))
		return 0;
	/* The store's size follows the slot's memory limit. */
	return first_copies_init(copies, stacks_of(slot)->store.bucket_mask + 1) ?:
		       tc_quota_charge(&slot->quota, first_copies_size(copies));
}

int stacks_alloc(struct slot *slot)
{
	struct stacks *stacks = stacks_of(slot);
	int err;

	might_sleep();
	if (!(tc_program_needs(slot->program) & (TC_NEED_KERNEL_STACKS | TC_NEED_USER_STACKS)))
		return 0;
	err = tc_stack_store_init(&stacks->store, slot->config.limits.memory_max, get_random_u64()) ?:
		      tc_quota_charge(&slot->quota, tc_stack_store_size(&stacks->store)) ?:
		      alloc_first_copies(slot)						 ?:
		      step_caches_acquire();
	if (err)
		return err;
	stacks->max_depth = slot->config.limits.max_backtrace;
	stacks->swept_ns = tc_clock_ns();
	return 0;
}

int stacks_add_lane(struct slot *slot, struct tc_context *context)
{
	size_t frames = stacks_of(slot)->max_depth + SPARE_FRAMES;
	int err = 0;

	might_sleep();
	if (stacks_of(slot)->max_depth && !context->host_lane)
		context->host_lane = lane_alloc(slot, frames * sizeof(struct tc_frame), &err);
	return err;
}

void stacks_close(struct stacks *stacks)
{
	mutex_lock(&stacks->lock);
	stacks->is_closed = true;
	mutex_unlock(&stacks->lock);
}

static void put_mapped_objects(struct tc_stack *stack, void *arg)
{
	mapped_objects_put_frames(stack->data.frames, stack->data.depth);
}

void stacks_release(struct stacks *stacks)
{
	might_sleep();
	cancel_delayed_work_sync(&stacks->work);
	if (stacks->max_depth) {
		tc_stack_store_for_each(&stacks->store, put_mapped_objects, NULL);
		mapped_objects_prune_now();
		step_caches_release();
	}
	first_copies_release(&stacks->first_copies);
	tc_stack_store_release(&stacks->store);
}
