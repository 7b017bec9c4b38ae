// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples of perf events. Those that are throttled, by the kernel or here, are counted as lost. */
#include "kmod/arch/pmu_work.h"
#include "kmod/sites/perf/cpu_events.h"
#include "kmod/slot/hit.h"

#define MAX_FREQUENCY (NSEC_PER_SEC / TC_MIN_PERIOD_NS)
/* In hw.interrupts: the event is stopped after this sample, until the next tick. */
#define THROTTLED U64_MAX
/* perf does not see the time of a pmu_work, so those keep to its default of 25% of a CPU. */
#define RESTS_PER_RUN 3

struct perf_cpu {
	const struct site *site;
	u64 last_ns;	 /* of the last sample */
	u64 interval_ns; /* between the last two that had no throttling between them; or 0 */
	bool is_throttled;
	u64 rests_until_ns;
	struct pmu_work deferred;
};

struct perf_site {
	struct site site;
	struct cpu_events events;
	u64 period_ns; /* 0 unless samples are asked for by time */
	struct perf_cpu __percpu *cpus;
};

static struct perf_site *perf_site_of(struct site *site)
{
	return container_of(site, struct perf_site, site);
}

static bool needs_pmu_work(const struct perf_site *self)
{
	return self->events.attr.type != PERF_TYPE_SOFTWARE;
}

static void count_lost(const struct site *site, u64 count)
{
	if (!count || !smp_load_acquire(&site->slot->is_running))
		return;
	hit_count_losses(site, TC_LOSS_BUDGET, count);
	hit_note_throttled(site);
}

/* A counter that is stopped counts nothing, so the samples are reckoned from the time. */
static void note_sample(const struct perf_site *self, struct perf_cpu *cpu,
			const struct perf_event *event, u64 now)
{
	u64 gap = now - cpu->last_ns, interval = self->period_ns ?: cpu->interval_ns;

	if (!cpu->is_throttled)
		cpu->interval_ns = cpu->last_ns ? gap : 0;
	else if (!interval)
		count_lost(&self->site, 1);
	else if (gap > interval)
		count_lost(&self->site, DIV64_U64_ROUND_CLOSEST(
						min_t(u64, gap - interval, TICK_NSEC), interval));
	cpu->last_ns = now;
	cpu->is_throttled = event->hw.interrupts == THROTTLED;
}

static void run_pmu_work(struct pmu_work *deferred, struct pt_regs *regs)
{
	struct perf_cpu *cpu = container_of(deferred, struct perf_cpu, deferred);
	const struct hit hit = { .regs = regs };
	u64 now;

	if (!regs) {
		count_lost(cpu->site, 1);
		return;
	}
	hit_site(cpu->site, &hit);
	now = tc_clock_ns();
	cpu->rests_until_ns = now + (now - min(now, cpu->last_ns)) * RESTS_PER_RUN;
}

/* Any context, an NMI too. */
static void overflowed(struct perf_event *event, struct perf_sample_data *data,
		       struct pt_regs *regs)
{
	const struct perf_site *self = perf_site_of(event->overflow_handler_context);
	struct perf_cpu *cpu = raw_cpu_ptr(self->cpus);
	const struct hit hit = { .regs = regs };

	note_sample(self, cpu, event, tc_clock_ns());
	/* Not is_software_event(), which Linux 6.1 answers only for the events of user space. */
	if (event->pmu->task_ctx_nr == perf_sw_context)
		hit_site(&self->site, &hit);
	else if (cpu->deferred.is_queued || cpu->last_ns < cpu->rests_until_ns)
		count_lost(&self->site, 1);
	else
		pmu_work_queue(&cpu->deferred, regs);
}

static bool is_clock(const struct tc_perf_settings *settings)
{
	return settings->type == PERF_TYPE_SOFTWARE && settings->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_perf_settings *settings = &spec->settings.perf;
	struct perf_site *self = perf_site_of(site);
	u64 least = is_clock(settings) && !settings->is_frequency ? TC_MIN_PERIOD_NS : 1;
	u64 most = settings->is_frequency ? MAX_FREQUENCY : S64_MAX;
	int err;

	if (settings->period < least || settings->period > most)
		return refuse(why, -ERANGE, "%s: its rate is from %llu to %llu",
			      site->texts[TC_TEXT_POINT], least, most);
	self->events.attr = (struct perf_event_attr){ .type = settings->type,
						      .config = settings->config,
						      .freq = !!settings->is_frequency,
						      .sample_period = settings->period };
	self->events.overflowed = overflowed;
	if (settings->is_frequency)
		self->period_ns = div_u64(NSEC_PER_SEC, settings->period);
	else if (is_clock(settings))
		self->period_ns = settings->period;

	err = site_charge_memory(site, percpu_bytes(struct perf_cpu), why) ?:
		      cpu_events_prepare(&self->events, site, why);
	if (err)
		return err;
	self->cpus = alloc_percpu(struct perf_cpu);
	return self->cpus ? 0 : -ENOMEM;
}

static void release(struct site *site)
{
	free_percpu(perf_site_of(site)->cpus);
}

static void finish_pmu_work(struct perf_site *self)
{
	int cpu;

	if (!needs_pmu_work(self))
		return;
	for_each_possible_cpu(cpu)
		pmu_work_sync(&per_cpu_ptr(self->cpus, cpu)->deferred);
	pmu_work_release();
}

static int arm(struct site *site, struct reason *why)
{
	struct perf_site *self = perf_site_of(site);
	int cpu, err = needs_pmu_work(self) ? pmu_work_acquire(why) : 0;

	if (err)
		return err;
	for_each_possible_cpu(cpu)
		*per_cpu_ptr(self->cpus, cpu) =
			(struct perf_cpu){ .site = site, .deferred.run = run_pmu_work };
	err = cpu_events_open(&self->events, why);
	if (err)
		finish_pmu_work(self);
	return err;
}

static void disarm(struct site *site)
{
	cpu_events_close(&perf_site_of(site)->events);
	finish_pmu_work(perf_site_of(site));
}

DEFINE_SITE_KIND(perf) = {
	.size = sizeof(struct perf_site),
	.raises_interrupts = true,
	.init = init,
	.release = release,
	.arm = arm,
	.disarm = disarm,
};
