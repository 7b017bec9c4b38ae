// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/report.h"

#include <linux/cred.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "kmod/arch/arch.h"
#include "kmod/base/lane.h"
#include "kmod/base/workqueues.h"
#include "kmod/builtins/stacks.h"
#include "kmod/slot/timing.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/globals/report.h"

enum outcome { OUTCOME_OVER, OUTCOME_POSTPONED, OUTCOME_SUSPENDED };

struct attempt {
	struct hit hit;
	enum outcome outcome;
};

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

	assert_on_lane();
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
	if (is_report && !report_lane_try_take(lane, site))
		return false;
	*hit_of(context) = *hit;
	result = hit_call(context, site, &site->handler);

	if (result == TC_RESULT_SUSPENDED) {
		attempt->outcome = OUTCOME_SUSPENDED;
		if (site->kind == TC_SITE_TIMER)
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

bool report_run_timer(const struct site *site, const struct hit *hit)
{
	enum outcome outcome = attempt_hit(site, hit);

	if (outcome == OUTCOME_SUSPENDED)
		queue_work(tracectl_workqueue, &site->slot->report.work);
	return outcome != OUTCOME_POSTPONED;
}

int report_run_for_task(const struct site *site, const struct hit *hit)
{
	struct slot *slot = site->slot;
	enum outcome outcome;

	might_sleep();
	while ((outcome = attempt_hit(site, hit)) == OUTCOME_POSTPONED) {
		if (fatal_signal_pending(current))
			return -EINTR;
		report_lane_wait(&slot->report);
	}
	if (outcome == OUTCOME_SUSPENDED) {
		resume(slot->report.context);
		report_lane_give(slot);
	}
	return 0;
}

void reports_init(struct slot *slot)
{
	INIT_WORK(&slot->report.work, resume_timer);
	slot->report.stalled_at = U64_MAX;
}
