// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From Linux 6.7 a kretprobe's instances are in an objpool, with or without rethook.
 *
 * Absent: OBJPOOL_NR_OBJECT_MAX
 */
#include <linux/kprobes.h>

const size_t check = OBJPOOL_NR_OBJECT_MAX;
