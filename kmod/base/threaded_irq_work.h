/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An irq_work whose function may take a spinlock_t and allocate with GFP_NOWAIT. It runs in the
 * interrupt, or with PREEMPT_RT in a thread of ours, as a driver's interrupt handler does.
 *
 * A plain irq_work would wait there in a thread that is bound to the CPU of the hit, and that any
 * real-time task keeps from running. Ours runs on any CPU, at the priority of interrupt threads.
 */
#pragma once

#include <linux/irq_work.h>
#include <linux/kthread.h>

struct threaded_irq_work {
	struct irq_work irq_work;
	struct kthread_work thread_work;
	void (*function)(struct threaded_irq_work *self);
};

void threaded_irq_work_init(struct threaded_irq_work *self,
			    void (*function)(struct threaded_irq_work *self));

/* Any context. */
static inline void threaded_irq_work_queue(struct threaded_irq_work *self)
{
	irq_work_queue(&self->irq_work);
}

/* May sleep. Waits for what has been queued. */
void threaded_irq_work_sync(struct threaded_irq_work *self);

int irq_thread_init(void);
void irq_thread_exit(void);
