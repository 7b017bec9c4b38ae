/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Kernel stacks, from the kernel's own unwinder or from the pushed tables. Any context, under RCU.
 */
#pragma once

#include "kmod/slot/hit.h"
#include "runtime/globals/stack_store.h"

/* Both walk into frames, and fill in the result. */
void kernel_stack_of_hit(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth,
			 const struct tc_context *context);
/* task is not the current one. */
void kernel_stack_of_task(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth,
			  struct task_struct *task);

/* The architecture's part of the above. It is safe, though wrong, if the task runs meanwhile. */
enum tc_stack_end kernel_stack_of_sleeper(struct task_struct *task, struct tc_frame *frames,
					  u32 max_depth, u32 *ret_depth);
