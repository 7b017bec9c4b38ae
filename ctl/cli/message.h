/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the program itself has to say, on stderr, and foreign text on stdout. */
#pragma once

#include "base/alloc.h"

/* "tracectl: ...". Returns EXIT_FAILURE, so that a verb can `return fail(...)`. */
PRINTF_LIKE(1, 2) int fail(const char *format, ...);
/* "WARNING: ...", as a script's own warnings read. */
PRINTF_LIKE(1, 2) void warn_user(const char *format, ...);

/* Prints to stdout with control characters escaped, but for those in keep. */
void print_foreign(const char *text, size_t size, const char *keep);
