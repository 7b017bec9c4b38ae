// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>

#include "base/cleanup.h"
#include "base/printable.h"
#include "ctl/cli/message.h"

PRINTF_LIKE(2, 0) static void say(const char *prefix, const char *format, va_list args)
{
	AUTO(freep) char *text = xvasprintf(format, args);
	AUTO(buffer_release) struct buffer line = {};

	buffer_add_printable(&line, text, strlen(text), "\t\n");
	fflush(stdout);
	fprintf(stderr, "%s: %s\n", prefix, buffer_text(&line));
}

int fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(program_invocation_short_name, format, args);
	va_end(args);
	return EXIT_FAILURE;
}

void warn_user(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say("WARNING", format, args);
	va_end(args);
}

void print_foreign(const char *text, size_t size, const char *keep)
{
	AUTO(buffer_release) struct buffer printable = {};

	buffer_add_printable(&printable, text, size, keep);
	fputs(buffer_text(&printable), stdout);
}
