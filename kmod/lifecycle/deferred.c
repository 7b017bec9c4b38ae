// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/deferred.h"

#include "kmod/base/workqueues.h"
#include "kmod/lifecycle/lanes.h"
#include "kmod/lifecycle/states.h"
#include "kmod/maps/process_maps.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/stacks.h"

/*
 * What this calls may be probed, and each hit may ask for the same work again. The interrupt would
 * then raise itself for ever. So the work's bit stays set until a task has taken it on.
 */
static void run_deferred_in_irq(struct threaded_irq_work *work)
{
	struct slot *slot = container_of(work, struct slot, deferred_irq_work);

	/* A reader asks to be woken once, and a pool can grow only so far. */
	if (test_and_clear_bit(DEFER_WAKE_READER, &slot->deferred))
		wake_up_interruptible(&slot->rings.reader_wait);
	if (test_bit(DEFER_REFILL_POOL, &slot->deferred) &&
	    tc_pool_refill_atomically(slot->control->pool))
		clear_bit(DEFER_REFILL_POOL, &slot->deferred);
	if (READ_ONCE(slot->deferred) & ~BIT(DEFER_WAKE_READER))
		queue_work(tracectl_urgent_workqueue, &slot->deferred_task_work);
}

static void run_deferred_in_task(struct work_struct *work)
{
	struct slot *slot = container_of(work, struct slot, deferred_task_work);
	unsigned long deferred = xchg(&slot->deferred, 0);

	if (deferred & BIT(DEFER_WAKE_READER))
		wake_up_interruptible(&slot->rings.reader_wait);
	if (READ_ONCE(slot->is_finished))
		return;
	if (deferred & (BIT(DEFER_REFILL_POOL) | BIT(DEFER_MAINTAIN_POOL)))
		queue_work(tracectl_urgent_workqueue, &slot->pool_work);
	if (deferred & BIT(DEFER_ADVANCE))
		slot_queue_advance(slot);
	if (deferred & BIT(DEFER_STACKS))
		stacks_maintain_now(stacks_of(slot));
	if (deferred & BIT(DEFER_REVIEW_BUDGET))
		budget_review_now(&slot->budget);
	if (deferred & BIT(DEFER_REPAIR_MAPS))
		process_maps_repair();
}

static void maintain_pool(struct work_struct *work)
{
	struct slot *slot = container_of(work, struct slot, pool_work);
	bool has_more = true;

	while (has_more && !READ_ONCE(slot->is_finished)) {
		struct lane_guard guard;

		lane_enter(&guard);
		has_more = tc_pool_collect(lane_context(slot));
		lane_leave(&guard);
		tc_pool_refill(slot->control->pool);
		cond_resched();
	}
	lanes_add_missing_rings(slot);
}

void slot_deferred_init(struct slot *slot)
{
	INIT_WORK(&slot->pool_work, maintain_pool);
	INIT_WORK(&slot->deferred_task_work, run_deferred_in_task);
	threaded_irq_work_init(&slot->deferred_irq_work, run_deferred_in_irq);
}
