// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/budget.h"

#include <linux/math64.h>

#include "kmod/base/lane.h"
#include "kmod/base/workqueues.h"

#define SAVINGS_NS (30 * NSEC_PER_SEC)
#define REVIEW_NS NSEC_PER_SEC
#define ENFORCING_NS (60 * NSEC_PER_SEC)
#define FIRST_PAUSE_NS (10 * NSEC_PER_SEC)
#define LONGEST_PAUSE_NS (640 * NSEC_PER_SEC)
#define ONE_CPU_FACTOR 10
#define RATE_STEP 8
#define MAX_ONE_IN 512

bool budget_charge(struct budget *budget, u64 cost_ns)
{
	struct budget_cpu *own = raw_cpu_ptr(budget->cpus);
	s64 old, paid_until, now;
	u64 worth_ns, own_worth_ns;

	assert_on_lane();
	if (!budget->ppm)
		return false;
	worth_ns = div64_u64(cost_ns * TC_WHOLE_BUDGET, (u64)budget->ppm * num_online_cpus());
	own_worth_ns = div64_u64(cost_ns * TC_WHOLE_BUDGET, (u64)budget->ppm * ONE_CPU_FACTOR);
	atomic64_add(worth_ns, &budget->recent_ns);
	atomic64_add(own_worth_ns, &own->recent_ns);

	/* The slot's debt is never less than a CPU's, so what it is forgiven the CPUs are too. */
	now = tc_clock_ns();
	old = atomic64_read(&budget->paid_until_ns);
	own->paid_until_ns = max(min(own->paid_until_ns, old), now) + own_worth_ns;
	do
		paid_until = max_t(s64, max(old, now) + worth_ns, own->paid_until_ns);
	while (!atomic64_try_cmpxchg(&budget->paid_until_ns, &old, paid_until));
	return paid_until - now > SAVINGS_NS;
}

/* What was spent since the last call, by whichever measure it weighs most. */
static u64 take_recent(struct budget *budget)
{
	u64 most = atomic64_xchg(&budget->recent_ns, 0);
	int cpu;

	for_each_possible_cpu(cpu) {
		u64 own = atomic64_xchg(&per_cpu_ptr(budget->cpus, cpu)->recent_ns, 0);

		most = max(most, own);
	}
	return most;
}

bool budget_is_overdrawn(const struct budget *budget)
{
	return atomic64_read(&budget->paid_until_ns) > tc_clock_ns() + SAVINGS_NS;
}

void budget_review_now(struct budget *budget)
{
	assert_off_lane();
	mod_delayed_work(tracectl_workqueue, &budget->review, 0);
}

static struct tc_gap *open_gap(struct tc_gaps *gaps)
{
	struct tc_gap *gap = &gaps->latest[(gaps->count - 1) % TC_KEPT_GAPS];

	return gaps->count && !gap->end_ns ? gap : NULL;
}

static void end_gap(struct tc_gaps *gaps, struct tc_gap *gap, u64 duration_ns)
{
	gap->end_ns = gap->start_ns + duration_ns;
	*(gap->one_in ? &gaps->sampled_ns : &gaps->disarmed_ns) += duration_ns;
}

void budget_note_loss(struct budget *budget)
{
	struct tc_ring_shared *shared = budget->shared;
	u64 now = tc_clock_ns();

	if (!READ_ONCE(shared->first_gap_ns))
		WRITE_ONCE(shared->first_gap_ns, now);
	WRITE_ONCE(shared->last_gap_ns, now);
}

/* A stretch of sampling is one gap, however its rate changes. */
static void note_gap(struct budget *budget, u32 one_in)
{
	struct tc_gaps *gaps = &budget->gaps;
	struct tc_gap *gap;
	u64 now;

	spin_lock(&budget->gaps_lock);
	now = ktime_get_ns();
	gap = open_gap(gaps);
	if (gap || one_in != 1) {
		budget_note_loss(budget);
		smp_store_release(&budget->shared->is_in_gap, one_in != 1);
	}
	if (gap && gap->one_in && one_in > 1) {
		gap->one_in = max(gap->one_in, one_in);
	} else {
		if (gap)
			end_gap(gaps, gap, now - budget->gap_start_ns);
		budget->gap_start_ns = now;
		if (one_in != 1)
			gaps->latest[gaps->count++ % TC_KEPT_GAPS] =
				(struct tc_gap){ .start_ns = ktime_get_real_ns(),
						 .one_in = one_in };
	}
	spin_unlock(&budget->gaps_lock);
}

static void set_rate(struct budget *budget, u32 one_in)
{
	WRITE_ONCE(budget->one_in, one_in);
	note_gap(budget, one_in);
	budget->ops->rate_changed(budget);
}

static void set_enforcing(struct budget *budget, bool is_enforcing)
{
	smp_store_release(&budget->is_enforcing, is_enforcing);
	budget->ops->enforcing_changed(budget);
	/* A call whose entry was handled without asking the sampler must keep its return. */
	synchronize_rcu_expedited();
}

/* Debts are forgiven, and the slot gets what it takes to reach the next review. */
static void reset_debt(struct budget *budget)
{
	budget->reviewed_ns = tc_clock_ns();
	take_recent(budget);
	atomic64_set(&budget->paid_until_ns, budget->reviewed_ns + SAVINGS_NS - REVIEW_NS);
}

static void disarm(struct budget *budget)
{
	set_rate(budget, 0);
	budget->ops->pause(budget);
	budget->pause_ns = clamp_t(u64, 2 * budget->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	budget->next_step_ns = tc_clock_ns() + budget->pause_ns;
}

static void tighten(struct budget *budget)
{
	if (!budget->is_enforcing) {
		sampler_prepare(&budget->sampler);
		set_enforcing(budget, true);
	}
	if (budget->one_in < MAX_ONE_IN && sampler_is_ready(&budget->sampler) &&
	    budget->ops->begin_sampling(budget)) {
		set_rate(budget, min_t(u32, budget->one_in * RATE_STEP, MAX_ONE_IN));
	} else {
		/* A slot that cannot be sampled gets longer pauses only if it overdraws at once. */
		if (budget->one_in == 1 &&
		    tc_clock_ns() - budget->resumed_ns > budget->pause_ns / MAX_ONE_IN)
			budget->pause_ns = 0;
		disarm(budget);
	}
	reset_debt(budget);
}

static void try_again(struct budget *budget)
{
	if (!budget->ops->resume(budget)) {
		disarm(budget);
		return;
	}
	budget->resumed_ns = tc_clock_ns();
	budget->next_step_ns = budget->resumed_ns + ENFORCING_NS;
	set_rate(budget, 1);
}

/* Samples more densely, as far as that would still take less than half the budget. */
static void relax(struct budget *budget, u64 now)
{
	u64 spent_ns = take_recent(budget);
	u32 one_in = budget->one_in;

	for (; one_in > 1 && 4 * spent_ns < now - budget->reviewed_ns; spent_ns *= 2)
		one_in /= 2;
	budget->reviewed_ns = now;
	budget->next_step_ns = now + ENFORCING_NS;
	if (one_in != budget->one_in)
		set_rate(budget, one_in);
	if (one_in == 1)
		budget->ops->end_sampling(budget);
}

static void review(struct work_struct *work)
{
	struct budget *budget = container_of(work, struct budget, review.work);
	u64 now = tc_clock_ns();

	if (!budget->ops->is_running(budget))
		return;
	if (!budget->one_in) {
		if (now >= budget->next_step_ns)
			try_again(budget);
	} else if (atomic64_read(&budget->paid_until_ns) > now + SAVINGS_NS - REVIEW_NS / 2) {
		tighten(budget);
	} else if (budget->one_in > 1) {
		if (now - budget->reviewed_ns > REVIEW_NS / 2)
			relax(budget, now);
	} else if (budget->is_enforcing && now >= budget->next_step_ns) {
		budget->pause_ns = 0;
		set_enforcing(budget, false);
	}
	if (budget->is_enforcing)
		queue_delayed_work(tracectl_workqueue, &budget->review,
				   nsecs_to_jiffies(REVIEW_NS));
}

void budget_init(struct budget *budget, const struct budget_ops *ops,
		 struct budget_cpu __percpu *cpus, struct tc_ring_shared *shared,
		 struct tc_quota *quota)
{
	budget->ops = ops;
	budget->cpus = cpus;
	budget->shared = shared;
	budget->one_in = 1;
	sampler_init(&budget->sampler, &cpus->sampler, quota);
	spin_lock_init(&budget->gaps_lock);
	INIT_DELAYED_WORK(&budget->review, review);
}

void budget_close(struct budget *budget)
{
	cancel_delayed_work_sync(&budget->review);
	note_gap(budget, 1);
}

void budget_describe(struct budget *budget, struct tc_slot_info *info)
{
	struct tc_gap *gap;
	u64 duration_ns;

	spin_lock(&budget->gaps_lock);
	info->gaps = budget->gaps;
	duration_ns = ktime_get_ns() - budget->gap_start_ns;
	spin_unlock(&budget->gaps_lock);

	info->cpu_budget_ppm = budget->ppm;
	info->one_in = READ_ONCE(budget->one_in);
	/* The totals count a gap that goes on, too. */
	gap = open_gap(&info->gaps);
	if (gap) {
		end_gap(&info->gaps, gap, duration_ns);
		gap->end_ns = 0;
	}
}
