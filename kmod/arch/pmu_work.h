/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Work that follows the interrupt of a hardware counter, while the task and its stacks are still as
 * they were. The kernel times the interrupt itself, and if that is slow on average it lowers
 * perf_event_max_sample_rate for the whole host, for good. Each architecture has its own way.
 */
#pragma once

#include <linux/irq_work.h>
#include <linux/ptrace.h>

#include "kmod/base/reason.h"

/* For one CPU. Zeroed but for run, it is ready. */
struct pmu_work {
	/* Interrupts are off. regs is NULL if the interrupted context has gone meanwhile. */
	void (*run)(struct pmu_work *deferred, struct pt_regs *regs);
	bool is_queued;
#ifdef CONFIG_X86_64
	struct pmu_work *next;
#else
	struct irq_work work;
	const struct task_struct *task;
	struct pt_regs regs;
#endif
};

/* These may sleep. Work is queued only between them. */
int pmu_work_acquire(struct reason *why);
void pmu_work_release(void);

/* In the overflow handler of a hardware event. The work is not queued already. */
void pmu_work_queue(struct pmu_work *deferred, struct pt_regs *regs);
/* May sleep. Once the event has been released, waits until the work has run. */
void pmu_work_sync(struct pmu_work *deferred);
