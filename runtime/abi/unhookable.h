/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel functions for which the kernel's own marks do not tell what may be probed. */
#pragma once

#include "runtime/platform.h"

#define TC_CALLED_BY_RETURN_HOOK "the return hook itself calls the function"

/*
 * __schedule() has no ftrace site only because a tracer that enables preemption would call it
 * again. Its callers have turned preemption off, so a kprobe's handler cannot.
 */
static inline bool tc_takes_kprobes_without_ftrace(const char *name)
{
	return !strcmp(name, "__schedule");
}

/*
 * Why its return must not be hooked, or NULL. One that ends its task does no harm: its hook goes
 * with the task.
 */
static inline const char *tc_return_refusal(const char *name)
{
	/* A task's hooks are a stack, which these would leave out of step with its frames. */
	if (!strcmp(name, "__switch_to"))
		return "the function returns on another task's stack";
	if (!strcmp(name, "bpf_throw"))
		return "the function never returns, although its callers do";
	return NULL;
}
