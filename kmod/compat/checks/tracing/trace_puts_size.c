// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 7.0 dropped the last argument of __trace_puts().
 *
 * Absent: size_argument
 */
#include <linux/kernel.h>

static_assert(__same_type(&__trace_puts, int (*)(unsigned long, const char *, int)),
	      "size_argument");
