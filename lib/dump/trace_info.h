/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a dump says about its trace, so that nobody takes partial counts for whole ones. */
#pragma once

#include "lib/dump/metrics.h"
#include "uapi/tracectl.h"

struct dump_trace_info {
	const char *name;
	u64 time_usec; /* real time */
	bool is_running;
	struct tc_slot_info slot;
	u64 logged, folded, dropped; /* journal entries, as in struct output_counters */
	const struct tc_probe_stats *probes;
	size_t probe_count;
};

/* By enum tc_loss: a cause as a key on the bus and in JSON, and as a metric's label. */
extern const struct loss_name {
	const char *key, *label;
} loss_names[TC_LOSS_COUNT];

/* Events that did not run their handlers. */
static inline u64 trace_info_lost(const struct dump_trace_info *info)
{
	return info->slot.skipped_reentry + info->slot.skipped_lock + info->slot.missed_returns +
	       info->slot.skipped_budget;
}

/* Whether it was ever sampled, disarmed or throttled. */
static inline bool trace_info_is_sampled(const struct dump_trace_info *info)
{
	return info->slot.gaps.count || info->slot.skipped_budget;
}

/* A time in which the trace was over its CPU budget. */
struct dump_gap {
	u64 since_usec, until_usec; /* real time; until is 0 while it lasts */
	u32 one_in;		    /* the lowest rate of sampling; 0 for disarmed */
};

/* Gives the latest of them, oldest first, and returns how many. */
u32 trace_info_gaps(const struct dump_trace_info *info, struct dump_gap ret[TC_KEPT_GAPS]);

/* The tracectld_trace_* and the tracectld_probe_* metrics. */
void trace_info_add_metrics(const struct dump_trace_info *info, struct metrics *to);
void trace_info_add_probe_metrics(const struct dump_trace_info *info, struct metrics *to);
