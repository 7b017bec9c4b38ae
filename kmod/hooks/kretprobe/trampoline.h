/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Seeing through the return addresses that kretprobes have replaced with their trampoline, ours and
 * those of other tools. On x86 a call goes by where its return address is saved, and on arm64 by
 * the caller's frame pointer.
 */
#pragma once

#include <linux/ptrace.h>
#include <linux/sched.h>

#include "kmod/base/reason.h"
#include "kmod/compat/features.h"

/* Only on the kernels where an instance alone does not tell which address it has replaced. */
extern u64 kretprobe_trampoline_address;

/* Both may sleep. A failure at first is no error, since kprobes may be switched on later. */
int kretprobe_trampoline_init(void);
int kretprobe_find_trampoline(struct reason *why);

static inline u64 kretprobe_call_at_entry(struct pt_regs *regs)
{
	return IS_ENABLED(CONFIG_ARM64) ? frame_pointer(regs) : kernel_stack_pointer(regs);
}

/* Any context. False only if the task's stack is known to hold no trampoline. */
static inline bool kretprobes_may_have_calls_of(const struct task_struct *task)
{
#if defined(CONFIG_KRETPROBE_ON_RETHOOK)
	return READ_ONCE(task->rethooks.first);
#elif HAVE_KRETPROBE_TASK_LIST
	return READ_ONCE(task->kretprobe_instances.first);
#else
	return true;
#endif
}

/*
 * An RCU reader. Where a call returns to, given what it has for a return address, without an
 * authentication code. That is 0 if the address is the trampoline's and the kernel hides the true
 * one. The result for another task holds only if that has not run meanwhile.
 */
u64 kretprobe_true_return(const struct task_struct *task, u64 call, u64 address);
