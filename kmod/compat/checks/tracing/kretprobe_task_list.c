// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.11 moved the kretprobe instances in flight from a locked hash table to their tasks.
 *
 * Absent: get_kretprobe
 */
#include <linux/kprobes.h>

const void *const check = get_kretprobe;
