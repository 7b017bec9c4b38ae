// SPDX-License-Identifier: GPL-2.0-or-later
/* The commonest built-ins, as loads. Each gives what its function would. */
#include "kmod/arch/arch.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

#define IN_HIT(field) (offsetof(struct tc_context, hit) + offsetof(struct hit, field))
#define IN_SITE(field) (offsetof(struct site, field) - offsetof(struct site, number))
#define FIELD_OF(pointer, type, field)                                          \
	((struct tc_inline_load){ .base = offsetof(struct tc_context, pointer), \
				  .offset = offsetof(type, field),              \
				  .size = sizeof_field(type, field) })

bool tc_host_inline_load(u32 builtin, s64 argument, struct tc_inline_load *ret)
{
	switch (builtin) {
	case TC_BUILTIN_pid:
		*ret = FIELD_OF(task, struct task_struct, tgid);
		return true;
	case TC_BUILTIN_tid:
		*ret = FIELD_OF(task, struct task_struct, pid);
		return true;
	case TC_BUILTIN_execname:
		*ret = FIELD_OF(task, struct task_struct, comm);
		return true;
	case TC_BUILTIN_task_current:
		*ret = (struct tc_inline_load){ .base = offsetof(struct tc_context, task) };
		return true;
	case TC_BUILTIN_target:
		*ret = FIELD_OF(host, struct slot, config.target_pid);
		return true;
	case TC_BUILTIN_register:
		if (!entry_register_is_saved(argument))
			return false;
		*ret = (struct tc_inline_load){ .guard = IN_SITE(is_kernel_entry),
						.base = IN_HIT(regs),
						.offset = kernel_register_offset(argument) };
		return true;
	case TC_BUILTIN_trace_argument:
		*ret = (struct tc_inline_load){ .guard = IN_SITE(trace_arguments),
						.floor = argument,
						.base = IN_HIT(words),
						.offset = argument * sizeof(u64) };
		return (u64)argument < TC_MAX_TRACE_ARGUMENTS;
	default:
		return false;
	}
}
