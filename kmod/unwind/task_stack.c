// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel stack of another task, which may start to run at any time. */
#include "kmod/compat/tasks.h"
#include "kmod/unwind/kernel_stack.h"

#include "kmod/hooks/kretprobe/trampoline.h"

void kernel_stack_of_task(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth,
			  struct task_struct *task)
{
	unsigned long switches = READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
	enum tc_stack_end end;
	u32 depth;

	assert_in_rcu();
	*result = (struct tc_walk_result){ .frames = frames, .end = TC_END_RUNNING };
	/* The kernel warns about looking for a runnable task's return probes. */
	if (READ_ONCE(task->on_cpu) || (HAVE_KRETPROBE_FIND_RET_ADDR && task_is_running(task) &&
					kretprobes_may_have_calls_of(task)))
		return;
	/* A stack that goes meanwhile stays mapped for a grace period. */
	if (!refcount_read(&task->stack_refcount)) {
		result->end = TC_END_NO_KERNEL;
		return;
	}

	end = kernel_stack_of_sleeper(task, frames, max_depth, &depth);

	/* If it has run meanwhile, the frames may be of two different stacks. */
	smp_rmb();
	if (READ_ONCE(task->on_cpu) || READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw) != switches)
		return;
	result->depth = depth;
	result->end = end;
}
