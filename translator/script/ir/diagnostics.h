/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Errors and warnings in a compiler's manner: position, source line, caret, and how it got there.
 */
#pragma once

#include "base/buffer.h"
#include "base/nearest.h"
#include "base/table.h"
#include "translator/script/ir/source.h"

struct translation;

struct diagnostics {
	struct buffer *text;
	struct table reported; /* a body may be translated many times, but is blamed once */
	u32 errors, warnings;
	bool errors_are_warnings;
	bool dropped_last; /* so its notes are dropped too */
};

/* `at` may be NULL. */
PRINTF_LIKE(3, 4)
void report_error(struct translation *t, const struct location *at, const char *format, ...);
PRINTF_LIKE(3, 4)
void report_warning(struct translation *t, const struct location *at, const char *format, ...);
/* Adds to the error or warning before it. */
PRINTF_LIKE(3, 4)
void report_note(struct translation *t, const struct location *at, const char *format, ...);

/* Whether anything more would be shown. Searching for a near name is not worth it otherwise. */
bool diagnostics_have_room(const struct translation *t);

/* The end of a message: "; did you mean 'x'?", or "" if nothing was near. */
const char *did_you_mean(struct translation *t, const struct nearest *nearest);
