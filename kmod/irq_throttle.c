// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/irq_throttle.h"

#include <linux/percpu.h>
#include <linux/preempt.h>

#include "kmod/site.h"

#define SHARE 4
#define SAVINGS_NS (100 * NSEC_PER_MSEC)
/* A timed hit stands for no more, unless its virtual CPU was descheduled. */
#define LONGEST_CHARGE_NS (4 * NSEC_PER_MSEC)

static DEFINE_PER_CPU(u64, paid_until_ns);

bool irq_throttle_applies(const struct site *site)
{
	/* These raise the interrupt themselves, and have limits of their own. */
	if (site->kind == TC_SITE_TIMER || site->kind == TC_SITE_PROFILE ||
	    site->kind == TC_SITE_PERF)
		return false;
	/* Each NMI counts as an interrupt too, and x86 counts a kprobe's breakpoint as an NMI. */
	return hardirq_count() >> HARDIRQ_SHIFT > nmi_count() >> NMI_SHIFT;
}

bool irq_throttle_is_overdrawn(u64 now_ns)
{
	return raw_cpu_read(paid_until_ns) > now_ns + SAVINGS_NS;
}

void irq_throttle_charge(u64 start_ns, u64 cost_ns)
{
	u64 *paid_until = raw_cpu_ptr(&paid_until_ns);

	*paid_until = max(*paid_until, start_ns) + SHARE * min_t(u64, cost_ns, LONGEST_CHARGE_NS);
}
