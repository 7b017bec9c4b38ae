// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/diagnostics.h"

#include "base/cleanup.h"
#include "base/printable.h"
#include "translator/script/ir/translation.h"

enum {
	SHOWN_BEFORE = 100, /* bytes of a long line, on each side of the caret */
	SHOWN_AFTER = 60,
	SHOWN_EXPANSIONS = 8,
	MAX_REPORTED_WARNINGS = 50,
};

/* Control characters would move the caret, or worse on a terminal. */
static void add_printable(struct buffer *to, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		bool is_control = (u8)text[i] < ' ' || text[i] == 0x7f;

		buffer_add(to, is_control ? " " : &text[i], 1);
	}
}

static void add_per_character(struct buffer *to, const char *from, const char *end, char mark)
{
	for (; from < end; from++) {
		if (!utf8_is_continuation(*from))
			buffer_add(to, &mark, 1);
	}
}

static void show_line(struct buffer *to, const struct location *at, const struct source_line *line)
{
	const char *caret = at->source->text + at->offset, *line_end = line->text + line->length;
	const char *start = caret - line->text > SHOWN_BEFORE ? caret - SHOWN_BEFORE : line->text;
	const char *end = line_end - caret > SHOWN_AFTER ? caret + SHOWN_AFTER : line_end;

	while (start < caret && utf8_is_continuation(*start))
		start++;
	while (end > caret && utf8_is_continuation(*end))
		end--;

	bool is_cut = start > line->text;
	buffer_printf(to, "%5u | %s", line->number, is_cut ? "..." : "");
	add_printable(to, start, end - start);
	buffer_printf(to, "%s\n      | %s", end < line_end ? "..." : "", is_cut ? "   " : "");
	add_per_character(to, start, caret, ' ');
	buffer_add_text(to, "^");
	add_per_character(to, caret + 1, end - caret > at->length ? caret + at->length : end, '~');
	buffer_add_text(to, "\n");
}

static void show(struct translation *t, const struct location *at, const char *severity,
		 const char *message)
{
	struct buffer *to = t->diagnostics.text;
	struct source_line line = {};

	if (at) {
		line = location_line(&t->arena, at);
		buffer_printf(to, "%s:%u:%u: ", at->source->name, line.number, line.column);
	}
	buffer_printf(to, "%s: ", severity);
	add_printable(to, message, strlen(message));
	buffer_add_text(to, "\n");
	if (at)
		show_line(to, at, &line);
}

/* Of a long chain of expansions, the first steps and the last one say the most. */
static void show_with_expansions(struct translation *t, const struct location *at,
				 const char *severity, const char *message)
{
	u32 step = 0;

	show(t, at, severity, message);
	for (const struct expansion_site *expanded_from = at ? at->expanded_from : NULL;
	     expanded_from; expanded_from = expanded_from->used_at->expanded_from) {
		if (++step < SHOWN_EXPANSIONS || !expanded_from->used_at->expanded_from)
			show(t, expanded_from->used_at, "note",
			     arena_printf(&t->arena, "in %s '%s', used here", expanded_from->kind,
					  expanded_from->name));
	}
}

static bool is_first_report(struct translation *t, const struct location *at, const char *message)
{
	AUTO(freep)
	char *key =
		xasprintf("%p %u %s", at ? (void *)at->source : NULL, at ? at->offset : 0, message);

	return !table_put_name(&t->diagnostics.reported, key, t);
}

static void report(struct translation *t, const struct location *at, bool is_error,
		   const char *format, va_list args)
{
	struct diagnostics *diagnostics = &t->diagnostics;
	AUTO(freep) char *message = xvasprintf(format, args);
	u32 *count = is_error ? &diagnostics->errors : &diagnostics->warnings;
	u32 most = is_error ? MAX_REPORTED_ERRORS : MAX_REPORTED_WARNINGS;

	diagnostics->dropped_last = true;
	if ((!is_error && t->request->no_warnings) || *count > most ||
	    !is_first_report(t, at, message))
		return;
	if (++*count > most) {
		show(t, NULL, "note",
		     is_error ? "further errors are not shown" : "further warnings are not shown");
		return;
	}
	diagnostics->dropped_last = false;
	show_with_expansions(t, at, is_error ? "error" : "warning", message);
}

void report_error(struct translation *t, const struct location *at, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(t, at, !t->diagnostics.errors_are_warnings, format, args);
	va_end(args);
}

void report_warning(struct translation *t, const struct location *at, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(t, at, t->request->warnings_are_errors && !t->request->no_warnings, format, args);
	va_end(args);
}

void report_note(struct translation *t, const struct location *at, const char *format, ...)
{
	va_list args;

	if (t->diagnostics.dropped_last)
		return;
	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);
	show_with_expansions(t, at, "note", message);
}

bool diagnostics_have_room(const struct translation *t)
{
	return t->diagnostics.errors < MAX_REPORTED_ERRORS &&
	       t->diagnostics.warnings < MAX_REPORTED_WARNINGS;
}

const char *did_you_mean(struct translation *t, const struct nearest *nearest)
{
	return nearest->best ? arena_printf(&t->arena, "; did you mean '%s'?", nearest->best) : "";
}
