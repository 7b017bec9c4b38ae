/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A program that copies its code, to huge pages or into a hook's trampoline, copies our breakpoints
 * too, and the kernel would kill it for them. So they are taken out of such copies: when one traps,
 * when probes are disarmed, and once more when traps are no longer caught.
 */
#pragma once

#include <linux/types.h>

/* All may sleep. */

/* copied_code.c. Whether the current task has trapped at a copied breakpoint, now taken out. */
bool user_copies_repair_trap(unsigned long address);
/* In every process. */
void user_copies_repair_all(void);

/* trap.c. Traps are caught from the first call until a while after the last release. */
void user_traps_acquire(void);
void user_traps_release(void);
void user_traps_exit(void);
