// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.14 renamed LOCKDOWN_BPF_READ.
 *
 * Absent: LOCKDOWN_BPF_READ_KERNEL
 */
#include <linux/security.h>

const int check = LOCKDOWN_BPF_READ_KERNEL;
