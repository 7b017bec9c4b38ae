/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The calls that the function graph tracer has hooked. */
#pragma once

#include <linux/ftrace.h>

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
/* What the call goes by. From Linux 5.16, arm64 has the caller's frame pointer in retp as well. */
static inline u64 graph_entry_call(const struct ftrace_ret_stack *entry)
{
#ifdef CONFIG_ARM64
	return READ_ONCE(entry->fp);
#else
	return (u64)READ_ONCE(entry->retp);
#endif
}
#endif
