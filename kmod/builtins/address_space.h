/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the built-ins for stacks and for names share. */
#pragma once

#include <linux/pid_namespace.h>

#include "kmod/maps/kernel_code.h"
#include "kmod/maps/process_maps.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/stacks.h"

/*
 * Under RCU. Whose code an address in a script means: for user addresses the current process's, or
 * in begin and end probes the target's.
 */
static inline const struct ranges *script_ranges(const struct tc_context *context, bool is_user)
{
	const struct task_struct *task = context->task;

	if (!is_user)
		return kernel_ranges();
	if (context->is_control)
		task = pid_task(
			find_pid_ns(slot_of_context(context)->config.target_pid, &init_pid_ns),
			PIDTYPE_PID);
	return task ? process_maps_ranges(READ_ONCE(task->mm)) : NULL;
}

/* For a handler that reads a stack's frames. Counts the read if the stack is still pending. */
static inline const struct tc_stack_data *read_stack_data(struct tc_context *context,
							  struct tc_stack *stack)
{
	static const struct tc_stack_data empty;

	stack = tc_stack_current(stack);
	if (stack && stack->data.end == TC_END_PENDING)
		atomic64_inc(&stacks_of(slot_of_context(context))->early_reads);
	return stack ? &stack->data : &empty;
}
