// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's own lookup is not exported, and fails where a return probe has hooked the call after
 * the tracer. From Linux 6.11 its entries lie among other words, so every word is tried as one.
 */
#include "kmod/unwind/graph_tracer.h"

#include "kmod/compat/graph_entries.h"
#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/unwind/return_address.h"

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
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
		if (graph_entry_call(entry) != call)
			continue;
		/* The tracer may have saved a return probe's trampoline in its turn. */
		if (saved && saved == kretprobe_trampoline_address)
			saved = kretprobe_true_return(task, call, saved);
		if (saved && follows_kernel_call(saved))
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
