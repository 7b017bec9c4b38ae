// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.12 moved it to a header that modules do not get.
 *
 * Absent: copy_vma
 */
#include <linux/mm.h>

const void *const check = copy_vma;
