// SPDX-License-Identifier: GPL-2.0-or-later
/* The counters' interrupt is an ordinary one, so another can be made to follow it at once. */
#include "kmod/arch/pmu_work.h"

#include <linux/sched.h>

int pmu_tails_acquire(struct reason *why)
{
	return 0;
}

void pmu_tails_release(void)
{
}

static void run_tail(struct irq_work *work)
{
	struct pmu_tail *tail = container_of(work, struct pmu_tail, work);

	tail->run(tail, tail->task == current ? &tail->regs : NULL);
	smp_store_release(&tail->is_queued, false);
}

void pmu_tail_queue(struct pmu_tail *tail, struct pt_regs *regs)
{
	/* Only a pseudo-NMI gets there, and the code would move on before the next interrupt. */
	if (!interrupts_enabled(regs)) {
		tail->run(tail, NULL);
		return;
	}
	if (!tail->work.func)
		tail->work = IRQ_WORK_INIT_HARD(run_tail);
	tail->is_queued = true;
	tail->task = current;
	tail->regs = *regs;
	irq_work_queue(&tail->work);
}

void pmu_tail_sync(struct pmu_tail *tail)
{
	irq_work_sync(&tail->work);
}
