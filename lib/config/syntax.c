// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/syntax.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/printable.h"

#define MAX_PROBLEMS 20
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

void problems_add(struct problems *problems, struct config_location location, const char *format,
		  ...)
{
	struct buffer *text = &problems->text;
	va_list args;

	if (problems->count++ > MAX_PROBLEMS)
		return;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	buffer_add_printable(text, location.path, strlen(location.path), "");
	if (location.line)
		buffer_printf(text, ":%u", location.line);
	buffer_add_text(text, ": ");
	if (problems->count > MAX_PROBLEMS)
		buffer_add_text(text, "more problems follow");
	else
		buffer_add_printable(text, message, strlen(message), "");
	buffer_add_text(text, "\n");
}

struct span {
	const char *start, *end;
};

static bool is_at(const char *at, struct span within, const char *text)
{
	size_t length = strlen(text);

	return (size_t)(within.end - within.start) >= length &&
	       !memcmp(at == within.end ? at - length : at, text, length);
}

/* The length of the blank at one end of the span; 0 for none. Pasted text brings odd ones. */
static size_t blank_at(const char *edge, struct span span)
{
	static const char *const blanks[] = {
		" ", "\t", "\f", "\v", NO_BREAK_SPACE, BYTE_ORDER_MARK
	};

	for (size_t i = 0; i < sizeof(blanks) / sizeof(*blanks); i++)
		if (is_at(edge, span, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static struct span trim(struct span span)
{
	for (size_t length; (length = blank_at(span.start, span));)
		span.start += length;
	for (size_t length; (length = blank_at(span.end, span));)
		span.end -= length;
	return span;
}

static char *trimmed_copy(const char *start, const char *end)
{
	struct span span = trim((struct span){ start, end });

	return xasprintf("%.*s", (int)(span.end - span.start), span.start);
}

/* A line ends in LF, CRLF or CR, or with the text. */
static struct span take_line(struct span *rest)
{
	struct span line = { rest->start, rest->start };

	while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	rest->start = line.end;
	if (rest->start < rest->end)
		rest->start += is_at(rest->start, *rest, "\r\n") ? 2 : 1;
	return trim(line);
}

static bool is_continued(struct span line)
{
	const char *at = line.end;

	while (at > line.start && at[-1] == '\\')
		at--;
	return (line.end - at) % 2;
}

static void read_statement(struct config_location location, const struct buffer *joined,
			   const struct syntax_listener *listener, struct problems *problems)
{
	AUTO(freep) char *text = trimmed_copy(joined->data, joined->data + joined->size);
	const char *end = text + strlen(text), *sign = strchr(text, '=');

	if (!*text)
		return;
	if (*text == '[' && end[-1] == ']') {
		AUTO(freep) char *name = trimmed_copy(text + 1, end - 1);

		listener->section(listener->arg, location, name);
	} else if (*text == '[') {
		problems_add(problems, location, "a section's line must end with ]");
	} else if (!sign || sign == text) {
		problems_add(problems, location, "expected KEY=VALUE, not '%.80s'", text);
	} else {
		AUTO(freep) char *key = trimmed_copy(text, sign);
		AUTO(freep) char *value = trimmed_copy(sign + 1, end);

		listener->assignment(listener->arg, location, key, value);
	}
}

void syntax_read(const char *path, const char *data, size_t size,
		 const struct syntax_listener *listener, struct problems *problems)
{
	AUTO(buffer_release) struct buffer joined = { 0 };
	struct config_location location = { path, 0 };
	struct span rest = { data, data + size };

	if (memchr(data, '\0', size)) {
		problems_add(problems, location,
			     "it holds NUL bytes, as UTF-16 does; save it as UTF-8");
		return;
	}
	for (unsigned int number = 1; rest.start < rest.end; number++) {
		struct span line = take_line(&rest);
		bool continues = is_continued(line);

		if (line.start < line.end && strchr("#;", *line.start))
			continue;
		if (!joined.size)
			location.line = number;
		buffer_add(&joined, line.start, line.end - line.start - continues);
		buffer_add_text(&joined, " ");
		if (continues)
			continue;
		read_statement(location, &joined, listener, problems);
		buffer_truncate(&joined, 0);
	}
	if (joined.size)
		read_statement(location, &joined, listener, problems);
}
