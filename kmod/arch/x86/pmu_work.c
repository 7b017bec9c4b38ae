// SPDX-License-Identifier: GPL-2.0-or-later
/* Every handler is called for each NMI, in the order of registering. So ours follows perf's. */
#include "kmod/arch/pmu_work.h"

#include <linux/hardirq.h>
#include <linux/percpu.h>
#include <asm/nmi.h>

#include "kmod/base/shared_resource.h"

#define HANDLER_NAME "tracectl"

static DEFINE_PER_CPU(struct pmu_work *, queued);

static int run_queued(unsigned int type, struct pt_regs *regs)
{
	for (struct pmu_work *deferred = raw_cpu_xchg(queued, NULL); deferred;
	     deferred = deferred->next) {
		deferred->is_queued = false;
		deferred->run(deferred, regs);
	}
	return NMI_DONE;
}

static int follow_nmis(struct reason *why)
{
	return register_nmi_handler(NMI_LOCAL, run_queued, 0, HANDLER_NAME);
}

static void leave_nmis(void)
{
	unregister_nmi_handler(NMI_LOCAL, HANDLER_NAME);
}

static DEFINE_SHARED(following, follow_nmis, leave_nmis);

int pmu_work_acquire(struct reason *why)
{
	return shared_acquire(&following, why);
}

void pmu_work_release(void)
{
	shared_release(&following);
}

void pmu_work_queue(struct pmu_work *deferred, struct pt_regs *regs)
{
	/* Xen's counters use an ordinary interrupt, which is not timed. */
	if (!in_nmi()) {
		deferred->run(deferred, regs);
		return;
	}
	deferred->is_queued = true;
	deferred->next = raw_cpu_xchg(queued, deferred);
}

/* Releasing the event has interrupted its CPU, and so has waited for the NMI. */
void pmu_work_sync(struct pmu_work *deferred)
{
}
