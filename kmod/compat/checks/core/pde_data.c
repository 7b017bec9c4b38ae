// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.17 renamed PDE_DATA().
 *
 * Absent: pde_data
 */
#include <linux/proc_fs.h>

const void *const check = pde_data;
