// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/report_lane.h"

#include <linux/sched/signal.h>

#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

DEFINE_PER_CPU(struct interrupted *, cpu_interrupted);

static bool is_timer(const struct site *site)
{
	return site && site->kind == TC_SITE_TIMER;
}

bool report_lane_try_take(struct report_lane *lane, const struct site *site)
{
	if (test_and_set_bit_lock(0, &lane->is_taken)) {
		report_lane_await(lane);
		return false;
	}
	/* Tasks get a turn between timers, and a long report rests for as long as it has run. */
	if (is_timer(site) && lane->timer &&
	    (atomic_read(&lane->waiting_tasks) ||
	     (site == lane->timer && tc_clock_ns() < lane->rest_until_ns))) {
		clear_bit_unlock(0, &lane->is_taken);
		return false;
	}
	lane->site = site;
	lane->spent_ns = 0;
	WRITE_ONCE(lane->is_awaited, false);
	return true;
}

void report_lane_give(struct slot *slot)
{
	struct report_lane *lane = &slot->report;

	lane->timer = is_timer(lane->site) ? lane->site : NULL;
	lane->rest_until_ns = lane->spent_ns ? tc_clock_ns() + lane->spent_ns : 0;
	clear_bit_unlock(0, &lane->is_taken);
}

/* Holders give the lane up where no task can be woken, so this looks again at each tick. */
void report_lane_wait(struct report_lane *lane)
{
	atomic_inc(&lane->waiting_tasks);
	schedule_timeout_idle(1);
	atomic_dec(&lane->waiting_tasks);
}

int report_lane_take(struct slot *slot)
{
	might_sleep();
	while (!report_lane_try_take(&slot->report, NULL)) {
		if (slot_is_requested(slot, REQUEST_REMOVE))
			return -ENOENT;
		if (fatal_signal_pending(current))
			return -EINTR;
		report_lane_wait(&slot->report);
	}
	return 0;
}

void report_lane_drain(struct slot *slot)
{
	might_sleep();
	while (!report_lane_try_take(&slot->report, NULL))
		report_lane_wait(&slot->report);
	flush_work(&slot->report.work);
}

void tc_host_preempt_disable(struct tc_context *context)
{
	struct report_lane *lane = &slot_of_context(context)->report;

	if (context->is_control)
		return;
	raw_local_irq_disable();
	lane_occupy(lane->site ? context : LANE_HOUSEKEEPING, true);
	if (lane->interrupted.task)
		raw_cpu_write(cpu_interrupted, &lane->interrupted);
	lane->slice_start_ns = tc_clock_ns();
}

void tc_host_preempt_enable(struct tc_context *context)
{
	struct report_lane *lane = &slot_of_context(context)->report;

	if (context->is_control)
		return;
	if (lane->site) {
		u64 spent_ns = max(tc_clock_ns(), lane->slice_start_ns) - lane->slice_start_ns;

		lane->spent_ns += spent_ns;
		cpu_meter_add(&counters_of(lane->site)->meter, spent_ns);
		slot_charge_cpu(lane->site->slot, spent_ns);
	}
	raw_cpu_write(cpu_interrupted, NULL);
	lane_vacate(true);
	raw_local_irq_enable();
}

/* A slot that was stopped by force can still be dumped. */
bool tc_host_is_cancelled(const struct tc_context *context)
{
	const struct slot *slot = slot_of_context(context);
	bool is_dump = !context->is_control && !slot->report.site;

	return slot_is_requested(slot, is_dump ? REQUEST_REMOVE : REQUEST_FORCE_STOP) ||
	       fatal_signal_pending(current);
}
