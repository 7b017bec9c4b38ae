// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Since Linux 6.2 an arm64 thread says in which form its vector registers were saved.
 *
 * Absent: fp_type
 */
#include <linux/sched.h>

const size_t check = sizeof(((struct thread_struct *)0)->fp_type);
