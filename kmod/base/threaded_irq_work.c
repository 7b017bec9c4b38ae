// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/threaded_irq_work.h"

#include <linux/sched.h>

#include "kmod/compat/irq_work.h"

static struct kthread_worker *thread;

static void run_in_thread(struct kthread_work *work)
{
	struct threaded_irq_work *self = container_of(work, struct threaded_irq_work, thread_work);

	self->function(self);
}

static void run_in_irq(struct irq_work *work)
{
	struct threaded_irq_work *self = container_of(work, struct threaded_irq_work, irq_work);

	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		kthread_queue_work(thread, &self->thread_work);
	else
		self->function(self);
}

void threaded_irq_work_init(struct threaded_irq_work *self,
			    void (*function)(struct threaded_irq_work *self))
{
	self->irq_work = IRQ_WORK_INIT_HARD(run_in_irq);
	kthread_init_work(&self->thread_work, run_in_thread);
	self->function = function;
}

void threaded_irq_work_sync(struct threaded_irq_work *self)
{
	might_sleep();
	irq_work_sync(&self->irq_work);
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		kthread_flush_work(&self->thread_work);
}

int irq_thread_init(void)
{
	if (!IS_ENABLED(CONFIG_PREEMPT_RT))
		return 0;
	thread = kthread_create_worker(0, "irq/tracectl");
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	sched_set_fifo(thread->task);
	/* From Linux 6.14 it is made asleep. */
	wake_up_process(thread->task);
	return 0;
}

void irq_thread_exit(void)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		kthread_destroy_worker(thread);
}
