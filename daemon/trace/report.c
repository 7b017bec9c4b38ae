// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/report.h"

#include "base/printable.h"
#include "base/realtime.h"
#include "daemon/loop/log.h"
#include "daemon/trace/metadata.h"

#define WARNING_PREFIX "WARNING: "

void trace_log(struct trace *trace, int priority, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	/* It may quote a path that a traced process chose. */
	AUTO(buffer_release) struct buffer line = { 0 };
	buffer_add_text(&line, priority == LOG_ERR ? "ERROR: " : WARNING_PREFIX);
	buffer_add_printable(&line, message, strlen(message), "\n\t");
	if (trace->spec->options.background && (trace->was_started || !trace_has_client(trace)))
		log_about_trace(trace->name, priority, JOURNAL_ID_DIAGNOSTIC, line.data, NULL);

	buffer_add_text(&line, "\n");
	trace_write(trace, TRACE_STDERR, line.data, line.size);
}

void trace_set_message(struct trace *trace, const char *message)
{
	free(trace->message);
	trace->message = xstrdup(message);
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return *line ? line + 1 : line;
}

/* Returns true the first time. */
static bool note_warning(struct trace *trace, const char *line)
{
	size_t length = strcspn(line, "\n");

	if (table_put(&trace->reported.warning_index, line, length, trace))
		return false;
	VEC_PUSH_IN(&trace->arena, &trace->reported.warnings,
		    arena_strndup(&trace->arena, line, length));
	return true;
}

void trace_warn_once(struct trace *trace, const char *text)
{
	size_t given = trace->reported.warnings.count;

	for (const char *line = text; *line && !trace->spec->request.no_warnings;
	     line = next_line(line))
		if (note_warning(trace, line))
			trace_log(trace, LOG_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
	if (trace->reported.warnings.count != given && trace_takes_sites(trace))
		trace_save_metadata(trace);
}

void trace_log_diagnostics(struct trace *trace, const char *text, bool has_failed)
{
	size_t length = strlen(text);

	if (trace_has_client(trace))
		return;
	length -= length && text[length - 1] == '\n';
	if (has_failed) {
		free(trace->message);
		trace->message = xasprintf("%.*s", (int)length, text);
	} else if (!strncasecmp(text, WARNING_PREFIX, strlen(WARNING_PREFIX))) {
		trace_log(trace, LOG_WARNING, "%.*s", (int)(length - strlen(WARNING_PREFIX)),
			  text + strlen(WARNING_PREFIX));
	}
	/* The failure of a config's trace is logged with that config. */
	if (has_failed && !trace->spec->config_path)
		trace_log(trace, LOG_ERR, "the script no longer translates:\n%s", trace->message);
}

/* Their warnings count as given. */
void trace_pass_diagnostics(struct trace *trace, const char *text)
{
	if (*text)
		trace_write(trace, TRACE_STDERR, text, strlen(text));
	for (const char *line = text; *line; line = next_line(line))
		if (!strncasecmp(line, WARNING_PREFIX, strlen(WARNING_PREFIX)))
			note_warning(trace, line + strlen(WARNING_PREFIX));
}

static void log_change(const struct trace *trace, const char *id, const char *message)
{
	struct buffer fields = { 0 };

	journal_entry_add_text(&fields, "TRACE_USER", trace->spec->origin.user,
			       strlen(trace->spec->origin.user), "");
	journal_entry_add(&fields, "TRACE_SCRIPT_HASH=%s", trace->spec->script_hash);
	log_about_trace(trace->name, LOG_NOTICE, id, message, &fields);
}

void trace_log_attached(const struct trace *trace)
{
	AUTO(freep)
	char *message = xasprintf("Attached trace %s for %s (script %.12s%s).", trace->name,
				  trace->spec->origin.user, trace->spec->script_hash,
				  trace->spec->request.guru ? ", guru mode" : "");

	log_change(trace, JOURNAL_ID_ATTACHED, message);
}

void trace_log_detached(const struct trace *trace)
{
	AUTO(freep)
	char *message =
		xasprintf("Detached trace %s of %s (script %.12s) after %llu hits.", trace->name,
			  trace->spec->origin.user, trace->spec->script_hash, trace->slot.hits);

	log_change(trace, JOURNAL_ID_DETACHED, message);
}

void trace_report_losses(struct trace *trace)
{
	const struct tc_slot_info *slot = &trace->slot;
	/* A slot's metadata has these by position, so new ones go last. */
	const struct {
		u64 total, least_reported;
		const char *text;
	} losses[] = {
		{ slot->lost_output, 1,
		  "hits lost their output to a full ring buffer; -s makes it larger" },
		{ slot->skipped_reentry, 1,
		  "hits were skipped, as their CPU was in a handler already" },
		{ slot->skipped_lock, 1, "hits were skipped, as their globals stayed locked" },
		{ slot->missed_returns, 1,
		  "returns were missed, as their calls could not be followed" },
		{ slot->skipped_budget, 1, "hits were passed over, to keep within the CPU budget" },
		{ slot->pool_failures, 1, "allocations failed, as the trace's memory ran out" },
		{ slot->stack_early_reads, 1,
		  "stacks or names were looked at before their tables came" },
		{ trace->spec->options.background ? slot->errors : 0, 2,
		  "hits ended in an error; only a few a second are logged" },
		{ slot->in_flight_drops, 1,
		  "times, what was in flight between probes was dropped after missed events" },
		{ slot->unpaired, 1, "values were left out, as their first event was missed" },
	};
	bool has_news = false;

	static_assert(ARRAY_SIZE(losses) <= MAX_LOSS_COUNTERS, "room for each");
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		u64 count = losses[i].total - MOVE_OUT(trace->reported.losses[i], losses[i].total);

		if (count >= losses[i].least_reported)
			trace_log(trace, LOG_WARNING, "%llu %s", count, losses[i].text);
		has_news |= count != 0;
	}
	if (has_news && trace_takes_sites(trace))
		trace_save_metadata(trace);
}

static void report_gap_start(struct trace *trace, const struct tc_gap *gap)
{
	trace_log(trace, LOG_WARNING, "over its CPU budget of %g%%, the trace is %s since %s",
		  trace->slot.cpu_budget_ppm * 100.0 / TC_WHOLE_BUDGET,
		  gap->one_in ? "sampled" : "disarmed",
		  format_utc(gap->start_ns / NSEC_PER_USEC).text);
}

static void report_gap_end(struct trace *trace, const struct tc_gap *gap)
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

/* Gap n starts at edge 2n and ends at edge 2n + 1. */
void trace_report_gaps(struct trace *trace)
{
	const struct tc_gaps *gaps = &trace->slot.gaps;
	u64 *edge = &trace->reported.gap_edges, before = *edge;

	for (*edge = max_t(u64, *edge, 2 * gaps_first_kept(gaps)); *edge < 2 * gaps->count;
	     ++*edge) {
		const struct tc_gap *gap = &gaps->latest[*edge / 2 % TC_KEPT_GAPS];

		if (*edge % 2 && !gap->end_ns)
			break;
		if (*edge % 2)
			report_gap_end(trace, gap);
		else if (!gap->end_ns)
			report_gap_start(trace, gap);
	}
	if (*edge != before)
		trace_save_metadata(trace);
}
