// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.16 taught its unwinders about kretprobes. With that, handlers got the true return address
 * as their program counter, and arm64's instances the frame pointer instead of the stack pointer.
 *
 * Absent: kretprobe_find_ret_addr
 */
#include <linux/kprobes.h>

const void *const check = kretprobe_find_ret_addr;
