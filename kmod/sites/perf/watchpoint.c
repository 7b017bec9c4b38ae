// SPDX-License-Identifier: GPL-2.0-or-later
/* Watchpoints, which the kernel offers as one kind of perf event. */
#include <linux/hw_breakpoint.h>

#include "kmod/maps/kernel_code.h"
#include "kmod/sites/perf/cpu_events.h"
#include "kmod/sites/perf/watchpoint.h"
#include "kmod/slot/hit.h"

struct watch_site {
	struct site site;
	struct cpu_events events;
};

static struct cpu_events *events_of(struct site *site)
{
	return &container_of(site, struct watch_site, site)->events;
}

/* Any context. */
static void accessed(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	const struct hit hit = { .regs = regs };

	hit_site(event->overflow_handler_context, &hit);
}

u64 watched_address(const struct tc_watch_settings *settings)
{
	return settings->address + (settings->is_relative ? kernel_base() : 0);
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_watch_settings *settings = &spec->settings.watch;
	struct perf_event_attr *attr = &events_of(site)->attr;
	u64 address = watched_address(settings);

	if (!is_power_of_2(settings->length) || settings->length > HW_BREAKPOINT_LEN_8 ||
	    address % settings->length)
		return refuse(why, -EINVAL, "%s: its address is not a multiple of its length, %u",
			      site->texts[TC_TEXT_POINT], settings->length);
	hw_breakpoint_init(attr);
	attr->bp_addr = address;
	attr->bp_len = settings->length;
	attr->bp_type = settings->sees_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
	events_of(site)->overflowed = accessed;
	return cpu_events_prepare(events_of(site), site, why);
}

static int arm(struct site *site, struct reason *why)
{
	return cpu_events_open(events_of(site), why);
}

static void disarm(struct site *site)
{
	cpu_events_close(events_of(site));
}

DEFINE_SITE_KIND(watch) = {
	.size = sizeof(struct watch_site),
	.trap_ns = 1000,
	.init = init,
	.arm = arm,
	.disarm = disarm,
};
