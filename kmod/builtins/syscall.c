// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins about the system call that the current task is in. */
#include "kmod/task/syscall.h"

#include "kmod/arch/arch.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"

s64 tc_builtin_is_compat_syscall(struct tc_context *context)
{
	struct pt_regs *regs = user_registers();

	return regs && (interrupted() ? is_32bit(regs) : is_compat_call(regs));
}

s64 tc_builtin_syscall_number(struct tc_context *context)
{
	struct pt_regs *regs = user_registers();

	return regs ? syscall_number_of(regs) : -1;
}

static __always_inline struct pt_regs *registers_with(struct tc_context *context, s64 number)
{
	struct pt_regs *regs = user_registers();

	if (unlikely(number < 1 || number > TC_SYSCALL_ARGUMENTS))
		tc_raise(context, "there is no argument %lld", number);
	else if (unlikely(!regs))
		tc_raise(context, "this task has no user registers");
	else
		return regs;
	return NULL;
}

s64 tc_builtin_syscall_argument(struct tc_context *context, s64 number)
{
	struct pt_regs *regs = registers_with(context, number);

	return likely(regs) ? syscall_argument(site_of(context), regs, number - 1, false) : 0;
}

s64 tc_builtin_signed_syscall_argument(struct tc_context *context, s64 number)
{
	struct pt_regs *regs = registers_with(context, number);

	return likely(regs) ? syscall_argument(site_of(context), regs, number - 1, true) : 0;
}

void tc_builtin_set_syscall_argument(struct tc_context *context, s64 number, s64 value)
{
	struct pt_regs *regs = registers_with(context, number);

	if (!regs)
		return;
	if (interrupted())
		tc_raise(context, "the task has gone on, as the handler took long");
	else if (!syscall_set_argument(site_of(context), regs, number - 1, value))
		tc_raise(context, "this 32-bit call cannot take %lld as its argument %lld", value,
			 number);
}
