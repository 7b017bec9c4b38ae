// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.19 added it to arm64, with streaming mode.
 *
 * Absent: thread_get_cur_vl
 */
#include <linux/sched.h>

const void *const check = thread_get_cur_vl;
