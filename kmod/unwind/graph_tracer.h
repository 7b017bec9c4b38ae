/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Seeing through the return addresses that ftrace's function graph tracer has replaced. */
#pragma once

#include <linux/sched.h>

#include "kmod/arch/arch.h"

/* Any context. */

static inline bool graph_tracer_has_calls_of(const struct task_struct *task)
{
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	return task->ret_stack && task->curr_ret_depth >= 0;
#else
	return false;
#endif
}

/*
 * Where a call returns to, given what it has for a return address once return probes have been
 * seen through. On x86 a call goes by where that address is saved, and on arm64 by the caller's
 * frame pointer.
 */
u64 graph_tracer_true_return(const struct task_struct *task, u64 call, u64 address);

/* Where the current task goes on, from the registers of a kernel return probe. */
static inline u64 graph_tracer_returned_to(struct pt_regs *regs)
{
	u64 call = RETURN_ADDRESS_SIZE ? kernel_stack_pointer(regs) - RETURN_ADDRESS_SIZE :
					 frame_pointer(regs);

	return graph_tracer_true_return(current, call, instruction_pointer(regs));
}
