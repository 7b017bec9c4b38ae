// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/common.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

void check_contains(const char *text, const char *part, const char *file, int line)
{
	if (!strstr(text, part))
		fail_msg("%s:%d: '%s' is not in:\n%s", file, line, part, text);
}

static char *output_of(const char *format, va_list args)
{
	AUTO(freep) char *command = xvasprintf(format, args);
	FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c): the tests' own commands */
	struct buffer output = {};

	assert_non_null(pipe);
	assert_int_equal(buffer_read_fd(&output, fileno(pipe), SIZE_MAX), 0);
	if (pclose(pipe))
		fail_msg("failed: %s", command);
	return output.data ?: xstrdup("");
}

char *shell_output(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *output = output_of(format, args);
	va_end(args);
	return output;
}

const char *shell_output_in(struct arena *arena, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *output = output_of(format, args);
	va_end(args);
	return arena_strdup(arena, output);
}

int fd_holding(const void *data, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, data, size, 0), size);
	return fd;
}

void read_whole_file(const char *path, struct buffer *contents)
{
	AUTO(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_int_equal(buffer_read_fd(contents, fd, SIZE_MAX), 0);
}
