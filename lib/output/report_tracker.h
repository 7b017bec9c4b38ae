/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A report is what a timer or a procfs probe prints. This decides for each whether the log rate
 * applies to it, and whether its totals are too low because events were skipped.
 */
#pragma once

#include "base/table.h"
#include "lib/output/output.h"
#include "lib/output/ring_reader.h"

/* Zeroed but for config, it is ready for use. */
struct report_tracker {
	const struct output_config *config;
	struct table sites; /* by number */
	bool knows_totals;
	u8 *totals;	  /* an enum totals for each function; or NULL */
	u32 later_totals; /* for sites that the bundle lacks */
};

/* For each piece of each hit, in order. Returns the enum print_flag that apply to it. */
u32 report_tracker_flags(struct report_tracker *tracker, const struct hit_records *hit, u32 lane);
void report_tracker_release(struct report_tracker *tracker);
