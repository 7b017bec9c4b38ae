// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.16 moved an x86 task's saved floating-point registers behind a pointer.
 *
 * Absent: fpstate
 */
#include <linux/sched.h>

#ifdef CONFIG_X86_64
const size_t check = sizeof(((struct fpu *)0)->fpstate);
#endif
