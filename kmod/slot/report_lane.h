/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Timers, files and dumps. Unlike events they can wait: one that finds its globals busy is tried
 * again. Those that print or may take long have the slot's report lane, one at a time. When a
 * handler there is suspended, a thread goes on with it in slices, each of which occupies a CPU as a
 * hit does.
 */
#pragma once

#include <linux/ptrace.h>
#include <linux/workqueue.h>

#include "runtime/exec/context.h"

struct site;
struct slot;

/* What a suspended timer handler goes on seeing of the task that the timer interrupted. */
struct interrupted {
	struct task_struct *task; /* these three with references */
	const struct cred *cred;
	struct mm_struct *mm; /* or NULL */
	struct pt_regs regs, user_regs;
	bool has_user_regs;
	u64 thread_pointer;
	u32 cpu;
	struct tc_stack *kernel_stack, *user_stack; /* NULL if there was no memory for it */
};

DECLARE_PER_CPU(struct interrupted *, cpu_interrupted);

/* In a handler. NULL unless it is a timer's that has been resumed. */
static inline struct interrupted *interrupted(void)
{
	return this_cpu_read(cpu_interrupted);
}

struct report_lane {
	struct tc_context *context;
	unsigned long is_taken;
	atomic_t waiting_tasks;
	bool is_awaited; /* the holder keeps a timer, a task or a handler from running */
	struct work_struct work;

	/* The holder's. */
	const struct site *site; /* NULL for a dump */
	struct interrupted interrupted;
	u64 slice_start_ns, spent_ns;
	u64 stalled_at; /* where the ring's reader stood when it was last given up on */
	/* The last holder's, if that was a timer. */
	const struct site *timer;
	u64 rest_until_ns;
};

/* Any context. site is NULL for a dump. */
bool report_lane_try_take(struct report_lane *lane, const struct site *site);
/* Sleeps until it is worth trying again. */
void report_lane_wait(struct report_lane *lane);
/* May sleep. For a dump. Returns 0, -EINTR, or -ENOENT once the slot is being removed. */
int report_lane_take(struct slot *slot);
void report_lane_give(struct slot *slot);
/* May sleep. Waits until the lane is free, and takes it. */
void report_lane_drain(struct slot *slot);

/* Any context. */
static inline void report_lane_await(struct report_lane *lane)
{
	if (!READ_ONCE(lane->is_awaited))
		WRITE_ONCE(lane->is_awaited, true);
}

static inline bool report_lane_is_taken(const struct report_lane *lane)
{
	return READ_ONCE(lane->is_taken);
}
