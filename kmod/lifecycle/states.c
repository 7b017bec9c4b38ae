// SPDX-License-Identifier: GPL-2.0-or-later
/* A slot's way from loaded to removed, and the errands that its handlers leave. */
#include "kmod/base/events.h"
#include "kmod/base/workqueues.h"
#include "kmod/hooks/clock.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/maps/process_maps.h"
#include "kmod/slot/hit.h"
#include "kmod/slot/site.h"
#include "kmod/slot/slot.h"
#include "kmod/slot/timing.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"
#include "runtime/globals/in_flight.h"
#include "runtime/load/program.h"

/* How long an end probe of a background slot waits for a reader that makes no progress. */
#define READER_TIMEOUT (30 * HZ)
/* Likewise for a report that keeps a timer, a task or a handler from running meanwhile. */
#define REPORT_READER_TIMEOUT (5 * HZ)

static void set_state(struct slot *slot, enum tc_slot_state state)
{
	smp_store_release(&slot->state, state);
	event_post(TC_EVENT_SLOT, slot->id);
}

static bool needs_slow_path(const struct slot *slot)
{
	return !READ_ONCE(slot->is_running) || rcu_access_pointer(slot->scope) ||
	       READ_ONCE(slot->budget.is_enforcing) || READ_ONCE(slot->in_flight.has_missed);
}

/* Several CPUs may be here at once, and the last word must be the true one. */
void slot_update_slow_path(struct slot *slot)
{
	bool told;
	int cpu;

	do {
		smp_mb();
		told = needs_slow_path(slot);
		for_each_possible_cpu(cpu) {
			struct tc_context *context =
				smp_load_acquire(&per_cpu_ptr(slot->cpus, cpu)->context);

			if (context)
				smp_store_release(&context->needs_slow_path, told);
		}
		smp_mb();
	} while (told != needs_slow_path(slot));
}

static void set_running(struct slot *slot, bool is_running)
{
	smp_store_release(&slot->is_running, is_running);
	slot_update_slow_path(slot);
}

static void note_stop(struct slot *slot, enum tc_stop_cause cause)
{
	cmpxchg(&slot->stop_cause, TC_STOP_NONE, cause);
	set_running(slot, false);
}

static bool must_stop(const struct slot *slot)
{
	return READ_ONCE(slot->stop_cause) != TC_STOP_NONE;
}

static void run_control_sites(struct slot *slot, enum tc_site_kind kind)
{
	struct site *site;
	unsigned long id;

	/*
	 * The caretaker of stacks cannot tell when a sleeping handler is done, so it is kept out.
	 */
	mutex_lock(&slot->stacks.lock);
	in_flight_settle(slot);
	for (id = 0; (site = sites_next_of_kind(slot, kind, &id)); id++) {
		if (slot_is_requested(slot, REQUEST_FORCE_STOP) ||
		    (kind == TC_SITE_BEGIN && must_stop(slot)))
			break;
		/* A background slot outlives its errors, but is of no use if it could not begin. */
		if (!hit_run_on_control_lane(site) && slot->config.flags & TC_SLOT_BACKGROUND)
			note_stop(slot, TC_STOP_ERRORS);
	}
	if (kind == TC_SITE_BEGIN && slot->program->in_flight)
		tc_in_flight_note_begun(slot->program);
	mutex_unlock(&slot->stacks.lock);
}

static void prepare(struct slot *slot)
{
	if (tc_program_needs(slot->program) & TC_NEED_USER_STACKS) {
		if (user_stacks_acquire(&slot->message)) {
			note_stop(slot, TC_STOP_ARMING_FAILED);
			return;
		}
		slot->has_user_stacks = true;
	}
	if (exec_watch_start(slot, &slot->message)) {
		note_stop(slot, TC_STOP_ARMING_FAILED);
		return;
	}
	set_state(slot, TC_SLOT_PREPARED);
}

/* Arming is all or nothing: no handler runs until every site is in place and begin has run. */
static void start(struct slot *slot)
{
	u64 before = timing_now(slot);

	if (slot_check_lockdown(slot, &slot->message) || sites_arm(slot, &slot->message)) {
		note_stop(slot, TC_STOP_ARMING_FAILED);
		return;
	}
	slot->has_begun = true;
	clock_acquire();
	run_control_sites(slot, TC_SITE_BEGIN);
	slot->start_time = timing_now(slot) - before;
	if (must_stop(slot))
		return;

	tc_pool_refill(slot->control->pool);
	set_running(slot, true);
	sites_start(slot);
	set_state(slot, TC_SLOT_RUNNING);
}

static void stop(struct slot *slot)
{
	set_running(slot, false);
	set_state(slot, TC_SLOT_STOPPING);
	exec_watch_stop(slot);
	/* A report may wait for the daemon, which must not be waiting for the sites meanwhile. */
	report_lane_drain(slot);
	report_lane_give(slot);
	budget_close(&slot->budget);
	sites_close(slot);
	stacks_flush(slot);
	if (slot->has_begun)
		run_control_sites(slot, slot->stop_cause == TC_STOP_ERRORS ||
							slot->stop_cause == TC_STOP_SKIPPED ?
						TC_SITE_ERROR :
						TC_SITE_END);
	if (slot->has_begun && slot->config.flags & TC_SLOT_TIMED &&
	    !slot_is_requested(slot, REQUEST_FORCE_STOP))
		timing_report(slot);
	if (slot->has_begun)
		clock_release();
	if (slot->has_user_stacks)
		user_stacks_release();
	companion_unbind(slot);
	set_state(slot, TC_SLOT_STOPPED);
}

/* No handler runs any more, so nothing new is set going. */
static void finish(struct slot *slot)
{
	WRITE_ONCE(slot->is_finished, true);
	flush_work(&slot->deferred_task_work);
	report_lane_drain(slot);
	stacks_close(&slot->stacks);
	/* The pool's work can leave an errand. */
	cancel_work_sync(&slot->pool_work);
	irq_work_sync(&slot->deferred_irq_work);
	cancel_work_sync(&slot->deferred_task_work);
	budget_close(&slot->budget);
	sites_free(slot);
	slot_put(slot);
}

static void advance(struct work_struct *work)
{
	struct slot *slot = container_of(work, struct slot, life_work);

	if (slot->state == TC_SLOT_LOADED && slot_is_requested(slot, REQUEST_PREPARE) &&
	    !must_stop(slot))
		prepare(slot);
	if (slot->state == TC_SLOT_PREPARED && slot_is_requested(slot, REQUEST_START) &&
	    !must_stop(slot))
		start(slot);
	if (slot->state != TC_SLOT_STOPPED && must_stop(slot))
		stop(slot);
	if (slot->state == TC_SLOT_STOPPED && slot_is_requested(slot, REQUEST_REMOVE) &&
	    !slot->is_finished)
		finish(slot);
	slot_put(slot);
}

/* The caller has a reference, and a queued life_work has one of its own. */
static void queue_advance(struct slot *slot)
{
	kref_get(&slot->kref);
	if (!queue_work(tracectl_workqueue, &slot->life_work))
		refcount_dec(&slot->kref.refcount);
}

void slot_request(struct slot *slot, enum slot_request request)
{
	set_bit(request, &slot->requests);
	queue_advance(slot);
}

void slot_stop(struct slot *slot, enum tc_stop_cause cause)
{
	note_stop(slot, cause);
	queue_advance(slot);
}

void slot_stop_from_handler(struct slot *slot, enum tc_stop_cause cause)
{
	note_stop(slot, cause);
	slot_defer(slot, DEFER_ADVANCE);
}

/* A handler may run in an NMI or under a runqueue lock, where only irq_work is safe. */
void slot_defer(struct slot *slot, enum slot_deferred_work which)
{
	if (!test_and_set_bit(which, &slot->deferred))
		irq_work_queue(&slot->deferred_irq_work);
}

/*
 * What this calls may be probed, and each hit may ask for the same errand again. The interrupt
 * would then follow itself for ever. So an errand stays pending until a task has taken it on.
 */
static void run_deferred_in_irq(struct irq_work *work)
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
		queue_advance(slot);
	if (deferred & BIT(DEFER_STACKS))
		stacks_maintain_now(&slot->stacks);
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

void slot_life_init(struct slot *slot)
{
	INIT_WORK(&slot->life_work, advance);
	INIT_WORK(&slot->pool_work, maintain_pool);
	INIT_WORK(&slot->deferred_task_work, run_deferred_in_task);
	init_irq_work(&slot->deferred_irq_work, run_deferred_in_irq);
}

void tc_host_maintain_pool(struct tc_context *context)
{
	if (tc_pool_is_running_out(context->pool))
		slot_defer(slot_of_context(context), DEFER_REFILL_POOL);
	slot_defer(slot_of_context(context), DEFER_MAINTAIN_POOL);
}

void tc_host_wake_reader(struct tc_context *context)
{
	slot_defer(slot_of_context(context), DEFER_WAKE_READER);
}

/* Returns false if the reader has not moved by the deadline, or the wait is called off. */
static bool wait_for_progress(struct tc_context *context, long timeout)
{
	const u64 *tail = &context->ring.shared->tail;
	struct slot *slot = slot_of_context(context);
	u64 before = READ_ONCE(*tail);
	unsigned long start = jiffies;

	do {
		bool is_awaited = context->is_control || READ_ONCE(slot->report.is_awaited);

		if (tc_host_is_cancelled(context) ||
		    (is_awaited && (long)(jiffies - start) > timeout))
			return false;
		wake_up_interruptible(&slot->rings.reader_wait);
		schedule_timeout_idle(1);
	} while (READ_ONCE(*tail) == before && before != context->ring.head);
	return true;
}

/* A foreground slot's reader may be a pager. If it goes, the slot is removed. */
bool tc_host_wait_for_reader(struct tc_context *context)
{
	struct slot *slot = slot_of_context(context);
	u64 tail = READ_ONCE(context->ring.shared->tail);

	if (context->is_control) {
		long timeout = slot->config.flags & TC_SLOT_BACKGROUND ? READER_TIMEOUT : LONG_MAX;

		slot->is_reader_lost = slot->is_reader_lost || !wait_for_progress(context, timeout);
		return !slot->is_reader_lost;
	}
	if (tail != slot->report.stalled_at && wait_for_progress(context, REPORT_READER_TIMEOUT))
		return true;
	slot->report.stalled_at = tail;
	return false;
}
