// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Until Linux 7.0, it was public and took the range as arguments.
 *
 * Absent: unmap_vmas
 */
#include <linux/mm.h>

const void *const check = unmap_vmas;
