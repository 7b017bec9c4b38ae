// SPDX-License-Identifier: GPL-2.0-or-later
/* Timers: one for the whole machine, or for profiles one on each CPU that is online. */
#include <linux/cpuhotplug.h>
#include <linux/math64.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <asm/irq_regs.h>

#include "kmod/budget/cpu_share.h"
#include "kmod/compat/timers.h"
#include "kmod/sites/report.h"
#include "kmod/sites/timer.h"
#include "kmod/slot/hit.h"

#define INTERRUPT_NS 1000
#define RETRY_NS NSEC_PER_MSEC
#define BURST_NS (NSEC_PER_MSEC / 2)
#define SHARE 2 /* the timers of all traces together get half of a CPU, but for a short burst */

struct site_timer {
	struct hrtimer timer;
	ktime_t due; /* it may be put off, and keeps its phase */
	const struct timer_site *owner;
	struct rnd_state jitter; /* with PREEMPT_RT, get_random_u32() may sleep */
};

struct timer_site {
	struct site site;
	u64 period_ns, jitter_ns;
	bool is_ticking;
	struct site_timer single;
	struct site_timer __percpu *site_timers;
	struct hlist_node hotplug_node;
};

static enum cpuhp_state hotplug_state;
static DEFINE_PER_CPU(struct cpu_share, timers_share);

static struct timer_site *timer_site_of(struct site *site)
{
	return container_of(site, struct timer_site, site);
}

static ktime_t next_interval(struct site_timer *site_timer)
{
	const struct timer_site *self = site_timer->owner;
	u64 interval = self->period_ns;

	if (self->jitter_ns)
		interval += mul_u64_u32_shr(2 * self->jitter_ns,
					    prandom_u32_state(&site_timer->jitter), 32) -
			    self->jitter_ns;
	return ns_to_ktime(max_t(u64, interval, TC_MIN_PERIOD_NS));
}

/* Returns false if it is to be tried again. */
static bool run(const struct site *site)
{
	const struct hit hit = { .regs = get_irq_regs() };

	if (site->kind == TC_SITE_TIMER)
		return report_run_timer(site, &hit);
	hit_site(site, &hit);
	return true;
}

static enum hrtimer_restart expired(struct hrtimer *timer)
{
	struct site_timer *site_timer = container_of(timer, struct site_timer, timer);
	struct cpu_share *share = this_cpu_ptr(&timers_share);
	ktime_t started = ktime_get(), turn = cpu_share_next_turn(share, BURST_NS), now;
	bool has_run;

	if (started < turn) {
		hrtimer_set_expires(timer, turn);
		return HRTIMER_RESTART;
	}
	has_run = run(&site_timer->owner->site);
	now = ktime_get();
	cpu_share_charge(share, SHARE, started, now - started);
	if (!has_run) {
		hrtimer_set_expires(timer, now + RETRY_NS);
		return HRTIMER_RESTART;
	}

	/* However slow the handler, the CPU gets at least as much time for everything else. */
	hrtimer_set_expires(timer, site_timer->due);
	hrtimer_forward(timer, now + (now - started), next_interval(site_timer));
	site_timer->due = hrtimer_get_expires(timer);
	return HRTIMER_RESTART;
}

static void site_timer_start(struct site_timer *site_timer, const struct timer_site *owner,
			     enum hrtimer_mode mode)
{
	site_timer->owner = owner;
	prandom_seed_state(&site_timer->jitter, get_random_u64());
	hrtimer_setup(&site_timer->timer, expired, CLOCK_MONOTONIC, mode);
	site_timer->due = ktime_get() + next_interval(site_timer);
	hrtimer_start(&site_timer->timer, site_timer->due, mode);
}

static int init_timer(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct timer_site *self = timer_site_of(site);

	self->period_ns = spec->period_ns ?: TICK_NSEC;
	self->jitter_ns = spec->jitter_ns;
	if (self->period_ns < TC_MIN_PERIOD_NS || self->period_ns > KTIME_MAX / 4)
		return refuse(why, -ERANGE, "%s: a period is from %u microseconds to 70 years",
			      site->texts[TC_TEXT_POINT], TC_MIN_PERIOD_NS / 1000);
	if (self->jitter_ns > self->period_ns)
		return refuse(why, -ERANGE, "%s: it varies by more than its period",
			      site->texts[TC_TEXT_POINT]);
	return 0;
}

/* Nothing can fail, and the timer starts only after the begin probes. */
static int arm(struct site *site, struct reason *why)
{
	return 0;
}

static void start_timer(struct site *site)
{
	struct timer_site *self = timer_site_of(site);

	if (!self->is_ticking)
		site_timer_start(&self->single, self, HRTIMER_MODE_ABS_HARD);
	self->is_ticking = true;
}

static void disarm_timer(struct site *site)
{
	if (timer_site_of(site)->is_ticking)
		hrtimer_cancel(&timer_site_of(site)->single.timer);
	flush_work(&site->slot->report.work);
	timer_site_of(site)->is_ticking = false;
}

DEFINE_SITE_KIND(timer) = {
	.size = sizeof(struct timer_site),
	.always_armed = true,
	.raises_interrupts = true,
	.trap_ns = INTERRUPT_NS,
	.init = init_timer,
	.arm = arm,
	.disarm = disarm_timer,
	.start = start_timer,
};

/* These two run on the CPU itself. */
static int cpu_came(unsigned int cpu, struct hlist_node *node)
{
	struct timer_site *self = hlist_entry(node, struct timer_site, hotplug_node);

	site_timer_start(per_cpu_ptr(self->site_timers, cpu), self, HRTIMER_MODE_ABS_PINNED_HARD);
	return 0;
}

static int cpu_goes(unsigned int cpu, struct hlist_node *node)
{
	struct timer_site *self = hlist_entry(node, struct timer_site, hotplug_node);

	hrtimer_cancel(&per_cpu_ptr(self->site_timers, cpu)->timer);
	return 0;
}

static int init_profile(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	int err = site_charge_memory(site, percpu_bytes(struct site_timer), why);

	if (err)
		return err;
	timer_site_of(site)->site_timers = alloc_percpu(struct site_timer);
	return timer_site_of(site)->site_timers ? init_timer(site, spec, why) : -ENOMEM;
}

static void release_profile(struct site *site)
{
	free_percpu(timer_site_of(site)->site_timers);
}

static void start_profile(struct site *site)
{
	struct timer_site *self = timer_site_of(site);

	if (!self->is_ticking)
		self->is_ticking = !cpuhp_state_add_instance(hotplug_state, &self->hotplug_node);
}

static void disarm_profile(struct site *site)
{
	if (timer_site_of(site)->is_ticking)
		cpuhp_state_remove_instance(hotplug_state, &timer_site_of(site)->hotplug_node);
	timer_site_of(site)->is_ticking = false;
}

DEFINE_SITE_KIND(profile) = {
	.size = sizeof(struct timer_site),
	.raises_interrupts = true,
	.trap_ns = INTERRUPT_NS,
	.init = init_profile,
	.release = release_profile,
	.arm = arm,
	.disarm = disarm_profile,
	.start = start_profile,
};

int timer_sites_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "tracectl:profile", cpu_came,
					    cpu_goes);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void timer_sites_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
