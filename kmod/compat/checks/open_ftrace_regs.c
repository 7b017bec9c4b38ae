// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.13 made struct ftrace_regs opaque, and so did later releases of 6.12.
 *
 * Absent: regs
 */
#include <linux/ftrace.h>

const size_t check = sizeof(((struct ftrace_regs *)0)->regs);
