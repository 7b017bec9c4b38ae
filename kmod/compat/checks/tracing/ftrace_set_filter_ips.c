// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.18 added it.
 *
 * Absent: ftrace_set_filter_ips
 */
#include <linux/ftrace.h>

const void *const check = ftrace_set_filter_ips;
