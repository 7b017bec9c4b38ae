// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/irq_throttle.h"

#include <linux/percpu.h>
#include <linux/preempt.h>

#include "kmod/base/lane.h"
#include "kmod/budget/cpu_share.h"
#include "kmod/compat/preempt.h"

#define SHARE 4
#define SAVINGS_NS (100 * NSEC_PER_MSEC)

static DEFINE_PER_CPU(struct cpu_share, handlers_share);

bool irq_throttle_applies(void)
{
	/* Each NMI counts as an interrupt too, and x86 counts a kprobe's breakpoint as an NMI. */
	return hardirq_count() >> HARDIRQ_SHIFT > nmi_count() >> NMI_SHIFT;
}

bool irq_throttle_is_overdrawn(u64 now_ns)
{
	assert_on_lane();
	return (s64)now_ns < cpu_share_next_turn(raw_cpu_ptr(&handlers_share), SAVINGS_NS);
}

void irq_throttle_charge(u64 start_ns, u64 cost_ns)
{
	assert_on_lane();
	cpu_share_charge(raw_cpu_ptr(&handlers_share), SHARE, start_ns, cost_ns);
}
