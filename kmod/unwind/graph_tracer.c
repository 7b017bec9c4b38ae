// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's own lookup is not exported, and fails where a return probe has hooked the call after
 * the tracer. From Linux 6.11 its entries lie among other words, so every word is tried as one.
 */
#include "kmod/unwind/graph_tracer.h"

#include <linux/ftrace.h>

#include "runtime/stack/walk.h"

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
/* No call precedes a return probe's trampoline, which the tracer may have saved in its turn. */
static bool follows_call(u64 address)
{
	u8 bytes[TC_CALL_MAX_SIZE];

	return !copy_from_kernel_nofault(bytes, (void *)address - sizeof(bytes), sizeof(bytes)) &&
	       tc_ends_in_call(KERNEL_MACHINE, bytes);
}

u64 graph_tracer_true_return(const struct task_struct *task, u64 call, u64 address)
{
	const void *at = task->ret_stack, *end;

	if (!graph_tracer_has_calls_of(task))
		return address;
	end = task->ret_stack + READ_ONCE(task->curr_ret_stack) + 1;
	for (; at + sizeof(struct ftrace_ret_stack) <= end; at += sizeof(*task->ret_stack)) {
		const struct ftrace_ret_stack *entry = at;
		u64 saved = READ_ONCE(entry->ret);

		if (IS_ENABLED(CONFIG_ARM64))
			saved = tc_arm64_strip(saved, ADDRESS_BITS);
		if ((u64)READ_ONCE(entry->retp) == call && follows_call(saved))
			return saved;
	}
	return address;
}
#else
u64 graph_tracer_true_return(const struct task_struct *task, u64 call, u64 address)
{
	return address;
}
#endif
