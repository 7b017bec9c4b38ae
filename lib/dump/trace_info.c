// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dump/trace_info.h"

const struct loss_name loss_names[] = {
	[TC_LOSS_RING] = { "LostRing", "ring" },
	[TC_LOSS_REENTRY] = { "LostReentry", "reentry" },
	[TC_LOSS_LOCK] = { "LostLock", "lock" },
	[TC_LOSS_BUDGET] = { "LostBudget", "budget" },
	[TC_LOSS_RETURN] = { "LostReturn", "return" },
};

u32 trace_info_gaps(const struct dump_trace_info *info, struct dump_gap ret[TC_KEPT_GAPS])
{
	const struct tc_gaps *gaps = &info->slot.gaps;
	u32 count = min_t(u64, gaps->count, TC_KEPT_GAPS);

	for (u32 i = 0; i < count; i++) {
		const struct tc_gap *gap = &gaps->latest[(gaps->count - count + i) % TC_KEPT_GAPS];

		ret[i] = (struct dump_gap){ gap->start_ns / NSEC_PER_USEC,
					    gap->end_ns / NSEC_PER_USEC, gap->one_in };
	}
	return count;
}

void trace_info_add_metrics(const struct dump_trace_info *info, struct metrics *to)
{
	static const char lost[] = "Events that were not handled, or whose output was lost.";
	const struct tc_slot_info *slot = &info->slot;
	const struct health_sample samples[] = {
		{ "trace_running", "Whether the trace is running.", info->is_running, NULL },
		{ "trace_probes", "The places at which its handlers run.", slot->sites, NULL },
		{ "trace_hits_total", "Events that reached a handler.", slot->hits, NULL },
		{ "trace_errors_total", "Handlers that ended in an error.", slot->errors, NULL },
		{ "trace_lost_total", lost, slot->lost_output, "ring" },
		{ "trace_lost_total", lost, slot->skipped_reentry, "reentry" },
		{ "trace_lost_total", lost, slot->skipped_lock, "lock" },
		{ "trace_lost_total", lost, slot->missed_returns, "return" },
		{ "trace_lost_total", lost, slot->skipped_budget, "budget" },
		{ "trace_cpu_seconds_total", "The time spent in its handlers.", slot->cpu_ns,
		  NULL },
		{ "trace_sampling", "It handles one event in this many; 0 while it is disarmed.",
		  slot->cpu_budget_ppm ? slot->one_in : 1, NULL },
		{ "trace_sampled_seconds_total", "The time in which it was sampled.",
		  slot->gaps.sampled_ns, NULL },
		{ "trace_disarmed_seconds_total", "The time in which it was disarmed.",
		  slot->gaps.disarmed_ns, NULL },
		{ "trace_memory_bytes", "Its memory in the module.", slot->memory, NULL },
		{ "trace_allocation_failures_total", "Times that its memory ran out.",
		  slot->pool_failures, NULL },
		{ "trace_log_entries_total", "Entries that it has given to the journal.",
		  info->logged, NULL },
		{ "trace_log_folded_total", "Repeats of stacks that were counted instead.",
		  info->folded, NULL },
		{ "trace_log_dropped_total", "Entries that were not logged.", info->dropped, NULL },
	};

	metrics_add_health(to, info->name, NULL, samples, ARRAY_SIZE(samples));
}

static void add_probe(struct metrics *to, const char *trace, const struct tc_probe_stats *probe)
{
	struct health_sample samples[1 + TC_LOSS_COUNT] = {
		{ "probe_handled_total", "A probe's events that were handled.", probe->handled,
		  NULL },
	};

	for (int i = 0; i < TC_LOSS_COUNT; i++)
		samples[1 + i] = (struct health_sample){ "probe_lost_total",
							 "A probe's events that were lost.",
							 probe->lost[i], loss_names[i].label };
	metrics_add_health(to, trace, probe->name, samples, ARRAY_SIZE(samples));
}

void trace_info_add_probe_metrics(const struct dump_trace_info *info, struct metrics *to)
{
	for (size_t i = 0; i < info->probe_count; i++)
		add_probe(to, info->name, &info->probes[i]);
}
