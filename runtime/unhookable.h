/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel functions whose returns must not be hooked, although kprobes would allow it. */
#pragma once

#include "runtime/platform.h"

/* The reason, or NULL. One that ends its task does no harm: its hook goes with the task. */
static inline const char *tc_return_refusal(const char *name)
{
	/* Every hooked return calls these, and would be hooked anew. The last two are lockdep's. */
	static const char *const on_the_way_back[] = { "kprobe_busy_begin", "kprobe_busy_end",
						       "arch_kretprobe_fixup_return",
						       "rcu_read_lock_any_held",
						       "rcu_lockdep_current_cpu_online" };

	for (size_t i = 0; i < ARRAY_SIZE(on_the_way_back); i++)
		if (!strcmp(name, on_the_way_back[i]))
			return "the return hook itself calls the function";
	/* A task's hooks are a stack, which these would leave out of step with its frames. */
	if (!strcmp(name, "__switch_to"))
		return "the function returns on another task's stack";
	if (!strcmp(name, "bpf_throw"))
		return "the function never returns, although its callers do";
	return NULL;
}
