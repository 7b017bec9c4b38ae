// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.14 added it.
 *
 * Absent: vma_lookup
 */
#include <linux/mm.h>

const void *const check = vma_lookup;
