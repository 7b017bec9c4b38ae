/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The breakpoints that were removed last. A program may be in the middle of copying its code when
 * a trace ends, and makes the copy executable only afterwards.
 */
#pragma once

#include "kmod/sites/user/breakpoint.h"

/* All may sleep, and may be called with a process's mappings locked. */

void removed_breakpoints_add(const struct original_code *original);
bool removed_breakpoints_may_be_in(const struct inode *inode);
/* With room for more after them. To be freed with kvfree(); NULL if there is no memory. */
struct original_code *removed_breakpoints_list(size_t room, size_t *count);
void removed_breakpoints_forget(void);
