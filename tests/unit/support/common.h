/* SPDX-License-Identifier: GPL-2.0-or-later */
/* cmocka, with assertions, shell commands and files for any test. A failure here fails the test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define assert_succeeds(call, error)                      \
	do {                                              \
		if (call)                                 \
			fail_msg("%s", (error)->message); \
	} while (0)

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* What a shell command prints, to be freed. */
PRINTF_LIKE(1, 2) char *shell_output(const char *format, ...);
#define shell_run(...) free(shell_output(__VA_ARGS__))
/* The same, in an arena. */
PRINTF_LIKE(2, 3) const char *shell_output_in(struct arena *arena, const char *format, ...);

/* A descriptor that gives these bytes. */
int fd_holding(const void *data, size_t size);
void read_whole_file(const char *path, struct buffer *contents);
