// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.1 added it.
 *
 * Absent: kmalloc_size_roundup
 */
#include <linux/slab.h>

const void *const check = kmalloc_size_roundup;
