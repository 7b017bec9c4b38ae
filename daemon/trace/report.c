// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace.h"

#include "base/printable.h"
#include "daemon/loop/log.h"
#include "lib/output/journal_sink.h"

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
	if (trace->options.background && (trace->is_logged || !trace->stream))
		log_about_trace(trace->name, priority, JOURNAL_ID_DIAGNOSTIC, line.data, NULL);

	buffer_add_text(&line, "\n");
	if (trace->stream)
		stream_send(trace->stream, STREAM_STDERR, 0, line.data, line.size);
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

	if (table_put(&trace->warnings_given, line, length, trace))
		return false;
	VEC_PUSH_IN(&trace->arena, &trace->warnings, arena_strndup(&trace->arena, line, length));
	return true;
}

void trace_warn_once(struct trace *trace, const char *text)
{
	size_t given = trace->warnings.count;

	for (const char *line = text; *line && !trace->request.no_warnings; line = next_line(line))
		if (note_warning(trace, line))
			trace_log(trace, LOG_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
	if (trace->warnings.count != given && trace_takes_sites(trace))
		trace_save_metadata(trace);
}

void trace_pass_diagnostics(struct trace *trace, const char *text)
{
	if (*text && trace->stream)
		stream_send(trace->stream, STREAM_STDERR, 0, text, strlen(text));
	for (const char *line = text; *line; line = next_line(line))
		if (!strncasecmp(line, WARNING_PREFIX, strlen(WARNING_PREFIX)))
			note_warning(trace, line + strlen(WARNING_PREFIX));
}

static void log_change(const struct trace *trace, const char *id, const char *message)
{
	struct buffer fields = { 0 };

	journal_entry_add_text(&fields, "TRACE_USER", trace->origin.user,
			       strlen(trace->origin.user), "");
	journal_entry_add(&fields, "TRACE_SCRIPT_HASH=%s", trace->script_hash);
	log_about_trace(trace->name, LOG_NOTICE, id, message, &fields);
}

void trace_log_attached(struct trace *trace)
{
	AUTO(freep)
	char *message = xasprintf("Attached trace %s for %s (script %.12s%s).", trace->name,
				  trace->origin.user, trace->script_hash,
				  trace->request.guru ? ", guru mode" : "");

	trace->is_logged = true;
	log_change(trace, JOURNAL_ID_ATTACHED, message);
}

void trace_log_detached(struct trace *trace)
{
	AUTO(freep)
	char *message =
		xasprintf("Detached trace %s of %s (script %.12s) after %llu hits.", trace->name,
			  trace->origin.user, trace->script_hash, trace->slot.hits);

	if (trace->is_logged)
		log_change(trace, JOURNAL_ID_DETACHED, message);
}

void trace_report_losses(struct trace *trace)
{
	const struct tc_slot_info *slot = &trace->slot;
	/* A slot's metadata has these by position, so new ones go last. */
	const struct {
		u64 total, least_told;
		const char *text;
	} losses[] = {
		{ slot->lost_output, 1,
		  "hits lost their output to a full ring; -s makes it larger" },
		{ slot->skipped_reentry, 1,
		  "hits were skipped, as their CPU was in a handler already" },
		{ slot->skipped_lock, 1, "hits were skipped, as their globals stayed locked" },
		{ slot->missed_returns, 1,
		  "returns were missed, as their calls could not be followed" },
		{ slot->skipped_budget, 1, "hits were passed over, to keep within the CPU budget" },
		{ slot->pool_failures, 1, "allocations failed, as the trace's memory ran out" },
		{ slot->stack_early_reads, 1,
		  "stacks or names were looked at before their tables came" },
		{ trace->options.background ? slot->errors : 0, 2,
		  "hits ended in an error; only a few a second are logged" },
		{ slot->in_flight_drops, 1,
		  "times, what was in flight between probes was dropped after missed events" },
		{ slot->unpaired, 1, "values were left out, as their first event was missed" },
	};
	bool has_news = false;

	static_assert(ARRAY_SIZE(losses) <= MAX_LOSS_COUNTERS, "room for each");
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		u64 count = losses[i].total - MOVE_OUT(trace->losses_reported[i], losses[i].total);

		if (count >= losses[i].least_told)
			trace_log(trace, LOG_WARNING, "%llu %s", count, losses[i].text);
		has_news |= count != 0;
	}
	if (has_news && trace_takes_sites(trace))
		trace_save_metadata(trace);
}
