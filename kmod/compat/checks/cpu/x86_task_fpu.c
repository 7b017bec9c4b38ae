// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.16 moved an x86 task's floating-point state out of its thread_struct.
 *
 * Absent: x86_task_fpu
 */
#include <linux/sched.h>

#ifndef x86_task_fpu
const void *const check = x86_task_fpu;
#endif
