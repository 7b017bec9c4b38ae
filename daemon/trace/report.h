/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the daemon says about a trace: to its client, or else to the journal. */
#pragma once

#include <syslog.h>

#include "base/table.h"
#include "translator/translate.h"
#include "uapi/tracectl.h"

#define MAX_LOSS_COUNTERS 16

struct trace;

/* What has been said already. It is saved, so that the next daemon does not repeat it. */
struct trace_reported {
	string_list warnings;
	struct table warning_index;
	u64 losses[MAX_LOSS_COUNTERS]; /* in report.c's order */
	u64 gap_edges;		       /* starts and ends, of the slot's gaps */
};

PRINTF_LIKE(3, 4) void trace_log(struct trace *trace, int priority, const char *format, ...);
/* For `tracectl status`. */
void trace_set_message(struct trace *trace, const char *message);
/* Logs each line of the text that has not been logged for this trace yet. */
void trace_warn_once(struct trace *trace, const char *text);

/* These two take a translator's or a compiler's output. The first is for a trace with no client. */
void trace_log_diagnostics(struct trace *trace, const char *text, bool has_failed);
void trace_pass_diagnostics(struct trace *trace, const char *text);

void trace_log_attached(const struct trace *trace);
void trace_log_detached(const struct trace *trace);

/* What has been lost since the last report. */
void trace_report_losses(struct trace *trace);
/* When sampling or disarming has begun or ended since the last report. */
void trace_report_gaps(struct trace *trace);

/* The number of the oldest gap that is still in the list. */
static inline u64 gaps_first_kept(const struct tc_gaps *gaps)
{
	return gaps->count - min_t(u64, gaps->count, TC_KEPT_GAPS);
}
