// SPDX-License-Identifier: GPL-2.0-or-later
/* Samples of perf events, and watchpoints, which the kernel offers as one kind of those. */
#include <linux/hw_breakpoint.h>

#include "kmod/kernel_code.h"
#include "kmod/sites/cpu_events.h"
#include "kmod/sites/kinds.h"

#define MAX_FREQUENCY (NSEC_PER_SEC / TC_MIN_PERIOD_NS)

struct perf_site {
	struct site site;
	struct cpu_events events;
};

static struct cpu_events *events_of(struct site *site)
{
	return &container_of(site, struct perf_site, site)->events;
}

/* Any context, an NMI too. */
static void overflowed(struct perf_event *event, struct perf_sample_data *data,
		       struct pt_regs *regs)
{
	const struct hit hit = { .regs = regs };

	hit_site(event->overflow_handler_context, &hit);
}

static struct perf_event_attr *prepare(struct site *site)
{
	events_of(site)->site = site;
	events_of(site)->overflowed = overflowed;
	return &events_of(site)->attr;
}

static bool is_clock(const struct tc_perf_settings *settings)
{
	return settings->type == PERF_TYPE_SOFTWARE && settings->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static int init_samples(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_perf_settings *settings = &spec->settings.perf;
	struct perf_event_attr *attr = prepare(site);
	u64 least = is_clock(settings) && !settings->is_frequency ? TC_MIN_PERIOD_NS : 1;
	u64 most = settings->is_frequency ? MAX_FREQUENCY : S64_MAX;

	if (!perf_type_is_counter(settings->type))
		return refuse(why, -EINVAL,
			      "%s: events of that type have probe points of their own",
			      site->texts[TC_TEXT_POINT]);
	if (settings->period < least || settings->period > most)
		return refuse(why, -ERANGE, "%s: its rate is from %llu to %llu",
			      site->texts[TC_TEXT_POINT], least, most);
	attr->type = settings->type;
	attr->config = settings->config;
	attr->freq = !!settings->is_frequency;
	attr->sample_period = settings->period;
	return 0;
}

static int init_watchpoint(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_watch_settings *settings = &spec->settings.watch;
	struct perf_event_attr *attr = prepare(site);
	const char *point = site->texts[TC_TEXT_POINT];
	u64 address = settings->address + (settings->is_relative ? kernel_base() : 0);

	/* There the access is retried when the handler returns, and so traps again for ever. */
	if (IS_ENABLED(CONFIG_ARM64))
		return refuse(why, -EOPNOTSUPP,
			      "%s: on arm64 the kernel cannot step over a module's watchpoint",
			      point);
	if (address < TASK_SIZE_MAX)
		return refuse(why, -EINVAL, "%s: that is not an address of the kernel", point);
	if (!is_power_of_2(settings->length) || settings->length > HW_BREAKPOINT_LEN_8 ||
	    address % settings->length)
		return refuse(why, -EINVAL, "%s: its address is not a multiple of its length, %u",
			      point, settings->length);
	hw_breakpoint_init(attr);
	attr->bp_addr = address;
	attr->bp_len = settings->length;
	attr->bp_type = settings->sees_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
	return 0;
}

static int arm(struct site *site, struct reason *why)
{
	return cpu_events_open(events_of(site), why);
}

static void disarm(struct site *site)
{
	cpu_events_close(events_of(site));
}

const struct site_kind perf_site_kind = {
	.size = sizeof(struct perf_site),
	.init = init_samples,
	.arm = arm,
	.disarm = disarm,
};

const struct site_kind watch_site_kind = {
	.size = sizeof(struct perf_site),
	.init = init_watchpoint,
	.arm = arm,
	.disarm = disarm,
};
