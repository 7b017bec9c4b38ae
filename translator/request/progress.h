/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lines that `stap -v` prints for its passes. Wrappers match their shape. */
#pragma once

#include "base/buffer.h"
#include "runtime/platform.h"

/* As stap numbers them for -p. */
enum pass { PASS_PARSE = 1, PASS_ELABORATE, PASS_LOWER, PASS_GENERATE, PASS_RUN };

#define PASS_BIT(pass) (1U << (pass))

/* When a pass began: the time of this process and its children, and the clock's. */
struct pass_clock {
	u64 user_ms, system_ms, real_ms;
};

struct pass_clock pass_clock_now(void);
/* Appends "Pass N: WHAT in ... ms.", with the memory in use for the first three. */
void progress_add_end(struct buffer *to, enum pass pass, const char *what,
		      const struct pass_clock *start);
/* Appends "Pass N: ... failed." */
void progress_add_failure(struct buffer *to, enum pass pass);
