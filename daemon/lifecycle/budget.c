// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace's limits: what the module is told, and what is said when a trace meets them. */
#include "daemon/trace/trace.h"

#include <sys/sysinfo.h>

#include "base/realtime.h"
#include "daemon/loop/log.h"
#include "daemon/lifecycle/scope.h"

/* The rings' default shrinks as CPUs multiply. */
#define DEFAULT_RING_TOTAL (16U << 20)
#define DEFAULT_RING_MAX (4U << 20)
#define DEFAULT_BACKGROUND_RING_MAX (1U << 20) /* there may be hundreds */
#define DEFAULT_RING_MIN (128U << 10)
#define DEFAULT_REPORT_RING (512U << 10) /* a report that fills it waits for the reader */
#define RINGS_SHARE 4			 /* of MemoryMax, unless -s says otherwise */

static u32 ring_size_from(u64 wanted)
{
	u32 size = TC_RING_MIN_SIZE;

	while (size < wanted && size < TC_RING_MAX_SIZE)
		size *= 2;
	return size;
}

static u64 default_ring_size(const struct trace *trace, u32 rings)
{
	u64 size =
		min_t(u64, DEFAULT_RING_TOTAL / rings,
		      trace->options.background ? DEFAULT_BACKGROUND_RING_MAX : DEFAULT_RING_MAX);

	size = max_t(u64, size, DEFAULT_RING_MIN);
	size = max_t(u64, size, reader_recorder_ring_size(trace));
	if (trace->settings.memory_max)
		size = min_t(u64, size, trace->settings.memory_max / RINGS_SHARE / rings);
	return size;
}

int budget_share_memory(const struct trace *trace, struct tc_slot_config *config,
			struct error *error)
{
	u64 limit = trace->settings.memory_max;
	u32 cpus = get_nprocs();

	config->ring_size =
		ring_size_from(trace->options.ring_size ?: default_ring_size(trace, cpus + 1));
	if (!trace->options.ring_size && !trace->settings.flight_recorder)
		config->report_ring_size = DEFAULT_REPORT_RING;
	if (!limit)
		return 0;

	u64 rings = (u64)config->ring_size * cpus;
	if (limit < rings)
		return error_set(
			error, -EDQUOT,
			"MemoryMax is %lluK, but with this machine's %u CPUs the trace needs %lluK for its buffers alone",
			limit >> 10, cpus, rings >> 10);
	config->memory_max = config->limits.memory_max = limit;
	return 0;
}

int budget_confine(struct trace *trace, struct error *error)
{
	struct module *module = trace->manager->module;
	const struct trace_settings *settings = &trace->settings;

	if (!settings->cpu_budget_ppm && !trace_scope(trace))
		return 0;

	int err = module_slot_confine(module, trace->slot.id, settings->cpu_budget_ppm,
				      scope_names(trace));
	if (err)
		return error_set(error, err, "the module refuses the trace's limits: %s",
				 module_reason(module));
	return 0;
}

static void report_start(struct trace *trace, const struct tc_gap *gap)
{
	trace_log(trace, LOG_WARNING, "over its CPU budget of %g%%, the trace is %s since %s",
		  trace->slot.cpu_budget_ppm * 100.0 / TC_WHOLE_BUDGET,
		  gap->one_in ? "sampled" : "disarmed",
		  format_utc(gap->start_ns / NSEC_PER_USEC).text);
}

static void report_end(struct trace *trace, const struct tc_gap *gap)
{
	double seconds = (double)(gap->end_ns - gap->start_ns) / 1e9;
	struct utc_text start = format_utc(gap->start_ns / NSEC_PER_USEC);

	if (gap->one_in)
		trace_log(trace, LOG_WARNING,
			  "for %.1f s from %s, the trace handled as few as 1 in %u events", seconds,
			  start.text, gap->one_in);
	else
		trace_log(trace, LOG_WARNING,
			  "for %.1f s from %s, the trace was disarmed and saw no events", seconds,
			  start.text);
}

u64 gaps_first_kept(const struct tc_gaps *gaps)
{
	return gaps->count - min_t(u64, gaps->count, TC_KEPT_GAPS);
}

/* Gap n starts at edge 2n and ends at edge 2n + 1. */
void budget_report(struct trace *trace)
{
	const struct tc_gaps *gaps = &trace->slot.gaps;
	u64 *edge = &trace->gap_edges_reported, before = *edge;

	for (*edge = max_t(u64, *edge, 2 * gaps_first_kept(gaps)); *edge < 2 * gaps->count;
	     ++*edge) {
		const struct tc_gap *gap = &gaps->latest[*edge / 2 % TC_KEPT_GAPS];

		if (*edge % 2 && !gap->end_ns)
			break;
		if (*edge % 2)
			report_end(trace, gap);
		else if (!gap->end_ns)
			report_start(trace, gap);
	}
	if (*edge != before)
		trace_save_metadata(trace);
}
