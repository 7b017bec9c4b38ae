// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/budget.h"

#include <linux/math64.h>

#include "kmod/base/events.h"
#include "kmod/base/workqueues.h"
#include "kmod/slot/site.h"
#include "kmod/slot/slot.h"

#define SAVINGS_NS (30 * NSEC_PER_SEC)
#define REVIEW_NS NSEC_PER_SEC
#define ENFORCING_NS (60 * NSEC_PER_SEC)
#define FIRST_PAUSE_NS (10 * NSEC_PER_SEC)
#define LONGEST_PAUSE_NS (640 * NSEC_PER_SEC)
#define ONE_CPU_FACTOR 10
#define RATE_STEP 8
#define MAX_ONE_IN 512

void budget_charge(struct slot *slot, u64 cost_ns)
{
	struct budget_cpu *own = &raw_cpu_ptr(slot->cpus)->budget;
	struct budget *budget = &slot->budget;
	s64 old, paid_until, now;
	u64 worth_ns, own_worth_ns;

	if (!budget->ppm)
		return;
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
	if (paid_until - now > SAVINGS_NS)
		slot_defer(slot, DEFER_REVIEW_BUDGET);
}

/* What was spent since the last call, by whichever measure it weighs most. */
static u64 take_recent(struct slot *slot)
{
	u64 most = atomic64_xchg(&slot->budget.recent_ns, 0);
	int cpu;

	for_each_possible_cpu(cpu) {
		u64 own = atomic64_xchg(&per_cpu_ptr(slot->cpus, cpu)->budget.recent_ns, 0);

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

static struct tc_ring_shared *shared_with_reader(struct slot *slot)
{
	return slot->control->ring.shared;
}

static void note_loss(struct slot *slot)
{
	struct tc_ring_shared *shared = shared_with_reader(slot);
	u64 now = tc_clock_ns();

	if (!READ_ONCE(shared->first_gap_ns))
		WRITE_ONCE(shared->first_gap_ns, now);
	WRITE_ONCE(shared->last_gap_ns, now);
}

void budget_note_throttled(const struct site *site)
{
	note_loss(site->slot);
	in_flight_note_miss(site);
}

/* A stretch of sampling is one gap, however its rate changes. */
static void note_gap(struct budget *budget, u32 one_in)
{
	struct slot *slot = container_of(budget, struct slot, budget);
	struct tc_gaps *gaps = &budget->gaps;
	struct tc_gap *gap;
	u64 now;

	spin_lock(&budget->gaps_lock);
	now = ktime_get_ns();
	gap = open_gap(gaps);
	if (gap || one_in != 1) {
		note_loss(slot);
		smp_store_release(&shared_with_reader(slot)->is_in_gap, one_in != 1);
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

static void set_rate(struct slot *slot, u32 one_in)
{
	WRITE_ONCE(slot->budget.one_in, one_in);
	note_gap(&slot->budget, one_in);
	event_post(TC_EVENT_SLOT, slot->id);
}

static void set_enforcing(struct slot *slot, bool is_enforcing)
{
	smp_store_release(&slot->budget.is_enforcing, is_enforcing);
	slot_update_slow_path(slot);
	/* A call whose entry was handled without asking the sampler must keep its return. */
	synchronize_rcu_expedited();
}

/* Debts are forgiven, and the slot gets what it takes to reach the next review. */
static void reset_debt(struct slot *slot)
{
	struct budget *budget = &slot->budget;

	budget->reviewed_ns = tc_clock_ns();
	take_recent(slot);
	atomic64_set(&budget->paid_until_ns, budget->reviewed_ns + SAVINGS_NS - REVIEW_NS);
}

static void disarm(struct slot *slot)
{
	struct budget *budget = &slot->budget;

	set_rate(slot, 0);
	in_flight_invalidate(slot);
	sites_pause(slot);
	in_flight_end_sampling(slot);
	/* Handlers that were under way may have added to it since. */
	in_flight_invalidate(slot);
	budget->pause_ns = clamp_t(u64, 2 * budget->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	budget->next_step_ns = tc_clock_ns() + budget->pause_ns;
}

static void tighten(struct slot *slot)
{
	struct budget *budget = &slot->budget;

	if (!budget->is_enforcing) {
		sampler_prepare(&slot->sampler);
		set_enforcing(slot, true);
	}
	if (budget->one_in < MAX_ONE_IN && sampler_is_ready(&slot->sampler) &&
	    in_flight_begin_sampling(slot)) {
		set_rate(slot, min_t(u32, budget->one_in * RATE_STEP, MAX_ONE_IN));
	} else {
		/* Pauses are the sampling of a slot that has no other, and grow only beyond that.
		 */
		if (budget->one_in == 1 &&
		    tc_clock_ns() - budget->resumed_ns > budget->pause_ns / MAX_ONE_IN)
			budget->pause_ns = 0;
		disarm(slot);
	}
	reset_debt(slot);
}

static void try_again(struct slot *slot)
{
	struct reason why = {};

	if (sites_resume(slot, &why)) {
		pr_notice("tracectl: trace %s stays disarmed: %s\n", slot->name, why.text);
		disarm(slot);
		return;
	}
	slot->budget.resumed_ns = tc_clock_ns();
	slot->budget.next_step_ns = slot->budget.resumed_ns + ENFORCING_NS;
	set_rate(slot, 1);
}

/* Samples more densely, as far as that would still take less than half the budget. */
static void relax(struct slot *slot, u64 now)
{
	struct budget *budget = &slot->budget;
	u64 spent_ns = take_recent(slot);
	u32 one_in = budget->one_in;

	for (; one_in > 1 && 4 * spent_ns < now - budget->reviewed_ns; spent_ns *= 2)
		one_in /= 2;
	budget->reviewed_ns = now;
	budget->next_step_ns = now + ENFORCING_NS;
	if (one_in != budget->one_in)
		set_rate(slot, one_in);
	if (one_in == 1)
		in_flight_end_sampling(slot);
}

static void review(struct work_struct *work)
{
	struct slot *slot = container_of(work, struct slot, budget.review.work);
	struct budget *budget = &slot->budget;
	u64 now = tc_clock_ns();

	if (!READ_ONCE(slot->is_running))
		return;
	if (!budget->one_in) {
		if (now >= budget->next_step_ns)
			try_again(slot);
	} else if (atomic64_read(&budget->paid_until_ns) > now + SAVINGS_NS - REVIEW_NS / 2) {
		tighten(slot);
	} else if (budget->one_in > 1) {
		if (now - budget->reviewed_ns > REVIEW_NS / 2)
			relax(slot, now);
	} else if (budget->is_enforcing && now >= budget->next_step_ns) {
		budget->pause_ns = 0;
		set_enforcing(slot, false);
	}
	if (budget->is_enforcing)
		queue_delayed_work(tracectl_workqueue, &budget->review,
				   nsecs_to_jiffies(REVIEW_NS));
}

void budget_init(struct budget *budget)
{
	budget->one_in = 1;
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
