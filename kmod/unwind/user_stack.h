/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The current task's user stack. */
#pragma once

#include <linux/ptrace.h>

#include "kmod/maps/ranges.h"
#include "runtime/globals/stack_store.h"

/* May sleep. Users are counted. user_stack_walk() and the process maps need it. */
int user_stacks_acquire(struct reason *why);
void user_stacks_release(void);

/* In a handler. NULL if the task has no registers that belong to its present memory. */
struct pt_regs *user_registers(void);

/*
 * On a CPU's lane. Walks into frames, and fills in the result. A pending one has a snapshot, which
 * lasts until the next walk on this CPU and has no reference to its mappings.
 */
void user_stack_walk(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth);
