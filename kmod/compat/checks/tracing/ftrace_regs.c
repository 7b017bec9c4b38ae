// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.11 gave callbacks a struct ftrace_regs, which has the arguments without
 * FTRACE_OPS_FL_SAVE_REGS, and stopped guarding them against recursion unless they ask.
 *
 * Absent: ftrace_get_regs
 */
#include <linux/ftrace.h>

const void *const check = ftrace_get_regs;
