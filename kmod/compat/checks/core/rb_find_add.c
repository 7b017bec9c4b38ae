// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.12 added the generic searches of a red-black tree.
 *
 * Absent: rb_find_add
 */
#include <linux/rbtree.h>

const void *const check = rb_find_add;
