// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.13 added it, and 6.15 removed hrtimer_init().
 *
 * Absent: hrtimer_setup
 */
#include <linux/hrtimer.h>

const void *const check = hrtimer_setup;
