// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/report_lane.h"

#include <linux/cred.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "kmod/arch/arch.h"
#include "kmod/base/workqueues.h"
#include "kmod/builtins/stacks.h"
#include "kmod/slot/hit.h"
#include "kmod/slot/timing.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"
#include "runtime/globals/report.h"

DEFINE_PER_CPU(struct interrupted *, cpu_interrupted);

enum outcome { OUTCOME_OVER, OUTCOME_POSTPONED, OUTCOME_SUSPENDED };

struct attempt {
	struct hit hit;
	enum outcome outcome;
};

static bool is_timer(const struct site *site)
{
	return site && site->kind == TC_SITE_TIMER;
}

static bool try_to_take(struct report_lane *lane, const struct site *site)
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
static void wait_a_moment(struct report_lane *lane)
{
	atomic_inc(&lane->waiting_tasks);
	schedule_timeout_idle(1);
	atomic_dec(&lane->waiting_tasks);
}

int report_lane_take(struct slot *slot)
{
	while (!try_to_take(&slot->report, NULL)) {
		if (slot_is_requested(slot, REQUEST_REMOVE))
			return -ENOENT;
		if (fatal_signal_pending(current))
			return -EINTR;
		wait_a_moment(&slot->report);
	}
	return 0;
}

void report_lane_drain(struct slot *slot)
{
	while (!try_to_take(&slot->report, NULL))
		wait_a_moment(&slot->report);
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
		budget_charge(lane->site->slot, spent_ns);
	}
	raw_cpu_write(cpu_interrupted, NULL);
	lane_vacate(true);
	raw_local_irq_enable();
}

/* A slot that was stopped in haste can still be dumped. */
bool tc_host_is_cancelled(const struct tc_context *context)
{
	const struct slot *slot = slot_of_context(context);
	bool is_dump = !context->is_control && !slot->report.site;

	return slot_is_requested(slot, is_dump ? REQUEST_REMOVE : REQUEST_FORCE_STOP) ||
	       fatal_signal_pending(current);
}

static void finish(struct tc_context *context, enum tc_result result)
{
	counters_of(site_of(context))->runs++;
	hit_finish(context, result);
}

static void resume(struct tc_context *context)
{
	tc_host_preempt_disable(context);
	finish(context, tc_handler_resume(context));
	tc_host_preempt_enable(context);
}

/* Still in the interrupt. The stacks last, as none is swept while the lane is taken. */
static void remember_task(struct interrupted *seen, struct tc_context *context, u32 needs)
{
	struct pt_regs *user_regs = user_registers();
	struct hit *hit = hit_of(context);

	*seen = (struct interrupted){ .task = get_task_struct(current),
				      .cred = get_current_cred(),
				      .has_user_regs = user_regs,
				      .thread_pointer = user_thread_pointer(),
				      .cpu = raw_smp_processor_id() };
	if (needs & TC_NEED_OWN_KERNEL_STACK)
		seen->kernel_stack = take_kernel_stack(context);
	if (needs & TC_NEED_OWN_USER_STACK)
		seen->user_stack = take_user_stack(context);
	if (user_regs)
		seen->user_regs = *user_regs;
	if (needs & TC_NEED_USER_MEMORY && current->mm) {
		seen->mm = current->mm;
		mmgrab(seen->mm);
	}
	if (hit->regs) {
		seen->regs = *hit->regs;
		hit->regs = &seen->regs;
	}
}

static void resume_timer(struct work_struct *work)
{
	struct slot *slot = container_of(work, struct slot, report.work);
	struct interrupted *seen = &slot->report.interrupted;
	bool has_memory = seen->mm && mmget_not_zero(seen->mm);

	if (has_memory)
		kthread_use_mm(seen->mm);
	resume(slot->report.context);
	if (has_memory) {
		kthread_unuse_mm(seen->mm);
		mmput(seen->mm);
	}
	if (seen->mm)
		mmdrop(seen->mm);
	put_cred(seen->cred);
	put_task_struct(seen->task);
	seen->task = NULL;
	report_lane_give(slot);
}

static bool run(const struct site *site, const struct hit *hit)
{
	struct attempt *attempt = container_of(hit, struct attempt, hit);
	const struct tc_native *handler = untimed_handler(site);
	bool is_report = tc_handler_is_preemptible(handler);
	struct report_lane *lane = &site->slot->report;
	struct tc_context *context = is_report ? lane->context : lane_context(site->slot);
	enum tc_result result;

	attempt->outcome = OUTCOME_POSTPONED;
	if (is_report && !try_to_take(lane, site))
		return false;
	*hit_of(context) = *hit;
	result = hit_call(context, site, &site->handler);

	if (result == TC_RESULT_SUSPENDED) {
		attempt->outcome = OUTCOME_SUSPENDED;
		if (is_timer(site))
			remember_task(&lane->interrupted, context, tc_handler_needs(handler));
		return true;
	}
	if (result != TC_RESULT_LOCK_TIMEOUT && result != TC_RESULT_EXCLUDED) {
		attempt->outcome = OUTCOME_OVER;
		finish(context, result);
	} else {
		report_lane_await(lane);
	}
	if (is_report)
		report_lane_give(site->slot);
	return true;
}

/* No handler can be interrupted by a timer, or use a file. */
static enum outcome attempt_hit(const struct site *site, const struct hit *hit)
{
	struct attempt attempt = { .hit = *hit, .outcome = OUTCOME_OVER };
	struct lane_guard guard;

	if (lane_enter(&guard) && !hit_is_outside_rcu())
		hit_serve(site, &attempt.hit, run);
	lane_leave(&guard);
	return attempt.outcome;
}

bool report_lane_run_timer(const struct site *site, const struct hit *hit)
{
	enum outcome outcome = attempt_hit(site, hit);

	if (outcome == OUTCOME_SUSPENDED)
		queue_work(tracectl_workqueue, &site->slot->report.work);
	return outcome != OUTCOME_POSTPONED;
}

int report_lane_run_for_task(const struct site *site, const struct hit *hit)
{
	struct slot *slot = site->slot;
	enum outcome outcome;

	while ((outcome = attempt_hit(site, hit)) == OUTCOME_POSTPONED) {
		if (fatal_signal_pending(current))
			return -EINTR;
		wait_a_moment(&slot->report);
	}
	if (outcome == OUTCOME_SUSPENDED) {
		resume(slot->report.context);
		report_lane_give(slot);
	}
	return 0;
}

void report_lane_init(struct report_lane *lane)
{
	INIT_WORK(&lane->work, resume_timer);
	lane->stalled_at = U64_MAX;
}
