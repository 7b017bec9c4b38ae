// SPDX-License-Identifier: GPL-2.0-or-later
/* The counters' interrupt is an ordinary one, so another can be made to follow it at once. */
#include "kmod/arch/pmu_work.h"

#include <linux/sched.h>

#include "kmod/compat/irq_work.h"

int pmu_work_acquire(struct reason *why)
{
	return 0;
}

void pmu_work_release(void)
{
}

static void run_tail(struct irq_work *work)
{
	struct pmu_work *deferred = container_of(work, struct pmu_work, work);

	deferred->run(deferred, deferred->task == current ? &deferred->regs : NULL);
	smp_store_release(&deferred->is_queued, false);
}

void pmu_work_queue(struct pmu_work *deferred, struct pt_regs *regs)
{
	/* Only a pseudo-NMI gets there, and the code would move on before the next interrupt. */
	if (!interrupts_enabled(regs)) {
		deferred->run(deferred, NULL);
		return;
	}
	if (!deferred->work.func)
		deferred->work = IRQ_WORK_INIT_HARD(run_tail);
	deferred->is_queued = true;
	deferred->task = current;
	deferred->regs = *regs;
	irq_work_queue(&deferred->work);
}

void pmu_work_sync(struct pmu_work *deferred)
{
	irq_work_sync(&deferred->work);
}
