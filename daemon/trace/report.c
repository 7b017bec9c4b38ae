// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace.h"

#include "base/printable.h"
#include "daemon/loop/log.h"
#include "daemon/output/journal.h"

#define WARNING_PREFIX "WARNING: "

void trace_say(struct trace *trace, int priority, const char *format, ...)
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
	return !table_put(&trace->warnings_given, line, strcspn(line, "\n"), trace);
}

void trace_warn_once(struct trace *trace, const char *text)
{
	for (const char *line = text; *line && !trace->request.no_warnings; line = next_line(line))
		if (note_warning(trace, line))
			trace_say(trace, LOG_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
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

	entry_add_text(&fields, "TRACE_USER", trace->origin.user, strlen(trace->origin.user), "");
	entry_add(&fields, "TRACE_SCRIPT_HASH=%s", trace->script_hash);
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

void trace_report_losses(struct trace *trace, const struct tc_slot_info *before)
{
#define LOSS(field, text)                               \
	{                                               \
		trace->slot.field - before->field, text \
	}
	const struct {
		u64 count;
		const char *text;
	} losses[] = {
		LOSS(lost_output, "hits lost their output to a full ring; -s makes it larger"),
		LOSS(skipped_reentry, "hits were skipped, as their CPU was in a handler already"),
		LOSS(skipped_lock, "hits were skipped, as their globals stayed locked"),
		LOSS(missed_returns, "returns were missed, as their calls could not be followed"),
		LOSS(skipped_budget, "hits were passed over, to keep within the CPU budget"),
		LOSS(pool_failures, "allocations failed, as the trace's memory ran out"),
		LOSS(stacks_seen_short, "stacks or names were looked at before their tables came"),
	};
#undef LOSS

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		if (losses[i].count)
			trace_say(trace, LOG_WARNING, "%llu %s", losses[i].count, losses[i].text);
	if (trace->options.background && trace->slot.errors - before->errors > 1)
		trace_say(trace, LOG_WARNING,
			  "%llu hits ended in an error; only a few a second are logged",
			  trace->slot.errors - before->errors);
}
