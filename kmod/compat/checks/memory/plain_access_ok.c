// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.18 gave every architecture a test of user addresses that looks at nothing else.
 *
 * Absent: __access_ok
 */
#include <linux/uaccess.h>

#ifndef __access_ok
const void *const check = __access_ok;
#endif
