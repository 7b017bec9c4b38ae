// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.16 added it to arm64.
 *
 * Absent: thread_get_sve_vl
 */
#include <linux/sched.h>

const void *const check = thread_get_sve_vl;
