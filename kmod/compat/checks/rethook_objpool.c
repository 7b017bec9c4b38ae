// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.7 moved return hooks from one free list to a ring for each possible CPU.
 *
 * Absent: cpu_slots
 */
#include <linux/bug.h>
#include <linux/rethook.h>

const size_t check = sizeof(((struct rethook *)0)->pool.cpu_slots);
