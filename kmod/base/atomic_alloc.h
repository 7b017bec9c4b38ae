/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Small allocations for the callbacks of tracepoints and ftrace, which may have preemption off.
 * With PREEMPT_RT even kmalloc(GFP_ATOMIC) may sleep, so there they come from a reserve.
 */
#pragma once

#include <linux/preempt.h>
#include <linux/types.h>

#define ATOMIC_ALLOC_MAX 512

/* In a task, off the lanes. Whether a spinlock_t may be taken, as kmalloc() and wake_up() do. */
static inline bool may_spin_lock(void)
{
	return !IS_ENABLED(CONFIG_PREEMPT_RT) || preemptible();
}

/* In a task, off the lanes. Zeroed memory for kfree(), or NULL. */
void *atomic_alloc(size_t size);

int atomic_alloc_init(void);
void atomic_alloc_exit(void);
