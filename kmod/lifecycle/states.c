// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/states.h"

#include "kmod/base/events.h"
#include "kmod/base/workqueues.h"
#include "kmod/builtins/companion.h"
#include "kmod/hooks/clock.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/sites/sites.h"
#include "kmod/slot/hit.h"
#include "kmod/slot/timing.h"
#include "kmod/unwind/stacks.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/globals/in_flight.h"
#include "runtime/load/program.h"

static void set_state(struct slot *slot, enum tc_slot_state state)
{
	smp_store_release(&slot->state, state);
	event_post(TC_EVENT_SLOT, slot->id);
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
	 * The stacks' work item cannot tell when a sleeping handler is done, so it is locked out.
	 */
	mutex_lock(&stacks_of(slot)->lock);
	in_flight_settle(slot);
	for (id = 0; (site = sites_next_of_kind(slot, kind, &id)); id++) {
		if (slot_is_requested(slot, REQUEST_FORCE_STOP) ||
		    (kind == TC_SITE_BEGIN && must_stop(slot)))
			break;
		/* A background slot outlives its errors, but is of no use if it could not begin. */
		if (!hit_run_on_control_lane(site) && slot->config.flags & TC_SLOT_BACKGROUND)
			slot_note_stop(slot, TC_STOP_ERRORS);
	}
	if (kind == TC_SITE_BEGIN && slot->program->in_flight)
		tc_in_flight_note_begun(slot->program);
	mutex_unlock(&stacks_of(slot)->lock);
}

static void prepare(struct slot *slot)
{
	if (tc_program_needs(slot->program) & TC_NEED_USER_STACKS) {
		if (user_stacks_acquire(&slot->message)) {
			slot_note_stop(slot, TC_STOP_ARMING_FAILED);
			return;
		}
		slot->has_user_stacks = true;
	}
	if (exec_watch_start(slot, &slot->message)) {
		slot_note_stop(slot, TC_STOP_ARMING_FAILED);
		return;
	}
	set_state(slot, TC_SLOT_PREPARED);
}

/* Arming is all or nothing: no handler runs until every site is in place and begin has run. */
static void start(struct slot *slot)
{
	u64 before = timing_now(slot);

	if (slot_check_lockdown(slot, &slot->message) || sites_arm(slot, &slot->message)) {
		slot_note_stop(slot, TC_STOP_ARMING_FAILED);
		return;
	}
	slot->has_begun = true;
	clock_acquire();
	run_control_sites(slot, TC_SITE_BEGIN);
	slot->start_time = timing_now(slot) - before;
	if (must_stop(slot))
		return;

	tc_pool_refill(slot->control->pool);
	slot_set_running(slot, true);
	sites_start(slot);
	set_state(slot, TC_SLOT_RUNNING);
}

static void stop(struct slot *slot)
{
	slot_set_running(slot, false);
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
	stacks_close(stacks_of(slot));
	/* The pool's work can defer more. */
	cancel_work_sync(&slot->pool_work);
	threaded_irq_work_sync(&slot->deferred_irq_work);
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
void slot_queue_advance(struct slot *slot)
{
	assert_in_task();
	kref_get(&slot->kref);
	if (!queue_work(tracectl_workqueue, &slot->life_work))
		refcount_dec(&slot->kref.refcount);
}

void slot_request(struct slot *slot, enum slot_request request)
{
	set_bit(request, &slot->requests);
	slot_queue_advance(slot);
}

void slot_stop(struct slot *slot, enum tc_stop_cause cause)
{
	slot_note_stop(slot, cause);
	slot_queue_advance(slot);
}

void slot_states_init(struct slot *slot)
{
	INIT_WORK(&slot->life_work, advance);
}
