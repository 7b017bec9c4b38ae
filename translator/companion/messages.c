// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a build's log read like the translator's own diagnostics. */
#include "base/cleanup.h"
#include "base/printable.h"
#include "translator/companion/embedded_c.h"

#define UNDEFINED_PREFIX "ERROR: modpost: \""

/* The piece's text on that line of its file, or NULL. */
static const char *find_line(const struct c_piece *piece, u32 line)
{
	const char *at = line < piece->line ? NULL : piece->text;

	for (u32 number = piece->line; at && number < line; number++) {
		at = strchr(at, '\n');
		at = at ? at + 1 : NULL;
	}
	return at;
}

/* column counts bytes, from 1. */
static void show_line(const struct c_piece *piece, u32 line, u32 column, struct buffer *to)
{
	const char *start = find_line(piece, line);
	int length = (int)strcspn(start, "\n");
	AUTO(freep)
	char *text = xasprintf("%s%.*s%s", line == piece->line ? piece->lead : "", length, start,
			       start[length] ? "" : piece->tail);

	buffer_printf(to, "%5u | %s\n      | ", line, text);
	for (u32 i = 0; i + 1 < column && text[i]; i++)
		if (!utf8_is_continuation(text[i]))
			buffer_add_text(to, text[i] == '\t' ? "\t" : " ");
	buffer_add_text(to, "^\n");
}

/* For "FILE:LINE:COLUMN: ...". Of several pieces on one line, the last that starts before it. */
static void show_position_of(const struct embedded_c *c, const char *message, struct buffer *to)
{
	const struct c_piece *best = NULL;
	u32 best_line = 0, best_column = 0;

	VEC_FOR_EACH(piece, &c->pieces) {
		size_t length = strlen(piece->file);
		char *end;

		if (strncmp(message, piece->file, length) != 0 || message[length] != ':')
			continue;

		u32 line = strtoul(message + length + 1, &end, 10);
		u32 column = *end == ':' ? strtoul(end + 1, NULL, 10) : 0;
		if (!column || !find_line(piece, line) ||
		    (best && line == piece->line && strlen(piece->lead) >= column))
			continue;
		best = piece;
		best_line = line;
		best_column = column;
	}
	if (best)
		show_line(best, best_line, best_column, to);
}

static const char *find_word(const char *text, const char *word)
{
	while (*text) {
		size_t length = c_identifier_length(text);

		if (length == strlen(word) && !strncmp(text, word, length))
			return text;
		text += length ?: 1;
	}
	return NULL;
}

/* modpost knows no positions, so the name is looked for. */
static void explain_undefined(const struct embedded_c *c, const char *name, struct buffer *to)
{
	/* Functions come before blocks, and so a use before a declaration. */
	VEC_FOR_EACH(piece, &c->pieces) {
		const char *found = find_word(piece->text, name);
		u32 line = piece->line, column = strlen(piece->lead) + 1;

		if (!found)
			continue;
		for (const char *at = piece->text; at < found; at++) {
			line += *at == '\n';
			column = *at == '\n' ? 1 : column + 1;
		}
		buffer_printf(to, "%s:%u:%u: error: the kernel does not export '%s'\n", piece->file,
			      line, column, name);
		return show_line(piece, line, column, to);
	}
	buffer_printf(to, "error: the embedded C needs '%s', which the kernel does not export\n",
		      name);
}

static bool is_include_chain(const char *line)
{
	return !strncmp(line, "In file included from ", strlen("In file included from ")) ||
	       (*line == ' ' && !strncmp(line + strspn(line, " "), "from ", strlen("from ")));
}

static bool is_chatter(const char *line)
{
	return !*line || !strncmp(line, "make: ***", strlen("make: ***")) ||
	       (!strncmp(line, "make[", strlen("make[")) && strstr(line, "] Error ")) ||
	       strstr(line, ": In function 'tc_function_") || is_include_chain(line) ||
	       strstr(line, ": At top level:") ||
	       strstr(line, "some warnings being treated as errors") ||
	       strstr(line, "each undeclared identifier is reported only once");
}

void embedded_c_explain(const struct embedded_c *c, const char *log, struct buffer *to)
{
	AUTO(freep) char *copy = xstrdup(log);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (!strncmp(line, UNDEFINED_PREFIX, strlen(UNDEFINED_PREFIX)) &&
		    strstr(line, "undefined!")) {
			line += strlen(UNDEFINED_PREFIX);
			explain_undefined(c, strsep(&line, "\""), to);
		} else if (!is_chatter(line)) {
			buffer_printf(to, "%s\n", line);
			show_position_of(c, line, to);
		}
	}
}
