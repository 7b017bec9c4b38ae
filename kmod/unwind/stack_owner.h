/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The process that a stack was taken from. Equal stacks are one value, so one that several
 * processes have had belongs to none, unless the task that prints it has just taken it.
 */
#pragma once

#include <linux/sched.h>

#include "runtime/exec/state.h"
#include "runtime/stack/stack.h"

#define STACK_OF_SEVERAL U32_MAX

/* These are for any context. */
struct tc_stack_owner stack_owner_of(struct task_struct *task);
void stack_add_owner(struct tc_stack *stack, const struct tc_stack_owner *owner);
void stack_add_task(struct tc_stack *stack, struct task_struct *task);

/* Whether adding that process, as struct tc_stack_owner numbers them, would change the stack. */
static inline bool stack_is_new_owner(const struct tc_stack *stack, u32 process)
{
	u32 owner = READ_ONCE(stack->owner.process);

	return owner != process && owner != STACK_OF_SEVERAL;
}

/* On a lane. The stack may be NULL. */
static inline struct tc_stack *stack_taken_from(struct tc_context *context, struct tc_stack *stack,
						struct task_struct *task)
{
	if (unlikely(!stack))
		return NULL;
	if (unlikely(stack_is_new_owner(stack, task->tgid + 1)))
		stack_add_task(stack, task);
	tc_lane_of(context)->taken[stack->data.flags & TC_STACK_USER] =
		(struct tc_taken_stack){ stack, task };
	return stack;
}

/* On a lane. Fills in the record's task, or zeros. The stack may be NULL. */
void stack_describe_owner(struct tc_context *context, struct tc_stack *stack,
			  struct tc_stack_record *ret);
