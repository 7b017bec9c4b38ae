// SPDX-License-Identifier: GPL-2.0-or-later
/* The module's only functions with ftrace sites. Each differs, so that none is merged away. */
#include "kmod/hooks/ftrace_filter.h"

#define SENTINEL(name)                                       \
	noinline void name(void)                             \
	{                                                    \
		pr_warn("tracectl: %s was called\n", #name); \
	}

SENTINEL(sentinel_for_hooks)
SENTINEL(sentinel_for_returns)

/* Called for its return to be hooked. */
noinline void sentinel_for_functions(void)
{
	barrier();
}

/* Called for a kprobe to hit. */
noinline void sentinel_for_kprobes(void)
{
	asm volatile("nop" ::: "memory");
}
