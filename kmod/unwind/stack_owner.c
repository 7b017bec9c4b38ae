// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/stack_owner.h"

#include <linux/cgroup.h>

struct tc_stack_owner stack_owner_of(struct task_struct *task)
{
	struct tc_stack_owner owner = { .process = task->tgid + 1, .tid = task->pid };

#ifdef CONFIG_CGROUPS
	/* As good as rcu_read_lock(), and calls nothing that could be probed. */
	preempt_disable_notrace();
	owner.cgroup_id = cgroup_id(rcu_dereference_raw(task->cgroups)->dfl_cgrp);
	preempt_enable_notrace();
#endif
	memcpy(owner.comm, task->comm, sizeof(owner.comm) - 1);
	return owner;
}

void stack_add_owner(struct tc_stack *stack, const struct tc_stack_owner *owner)
{
	struct tc_stack_owner *to = &stack->owner;
	u32 process = READ_ONCE(owner->process), before = cmpxchg(&to->process, 0, process);

	if (!before) {
		to->tid = owner->tid;
		to->cgroup_id = owner->cgroup_id;
		memcpy(to->comm, owner->comm, sizeof(to->comm));
	} else if (process && before != process) {
		WRITE_ONCE(to->process, STACK_OF_SEVERAL);
	}
}

void stack_add_task(struct tc_stack *stack, struct task_struct *task)
{
	struct tc_stack_owner owner = stack_owner_of(task);

	stack_add_owner(stack, &owner);
}

/* What was taken last may have been freed, and is only compared. */
static bool was_just_taken(struct tc_context *context, struct tc_stack *stack)
{
	const struct tc_taken_stack *taken =
		&tc_lane_of(context)->taken[stack->data.flags & TC_STACK_USER];

	return taken->task == context->task && taken->stack == stack;
}

void stack_describe_owner(struct tc_context *context, struct tc_stack *stack,
			  struct tc_stack_record *ret)
{
	struct tc_stack_owner owner = {};

	if (stack && was_just_taken(context, stack) && !context->is_control)
		owner = stack_owner_of(context->task);
	else if (stack)
		owner = tc_stack_current(stack)->owner;
	if (!owner.process || owner.process == STACK_OF_SEVERAL)
		owner = (struct tc_stack_owner){ .process = 1 };
	ret->cgroup_id = owner.cgroup_id;
	ret->pid = owner.process - 1;
	ret->tid = owner.tid;
	memcpy(ret->comm, owner.comm, sizeof(ret->comm));
}
