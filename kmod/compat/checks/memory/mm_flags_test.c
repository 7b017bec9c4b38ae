// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.18 made the flags of an address space a bitmap with accessors.
 *
 * Absent: mm_flags_test
 */
#include <linux/mm.h>

const void *const check = mm_flags_test;
