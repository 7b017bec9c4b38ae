/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A CPU's lane: the context in which handlers run. Each CPU runs one at a time, with interrupts
 * off, whichever slot it belongs to. So a handler is an RCU reader, has the lane's memory to
 * itself, and never waits for a lock that the interrupted code holds. Only an NMI, or a probe on
 * something that the handler calls, finds the lane busy; that hit is counted and skipped.
 */
#pragma once

#include <linux/percpu.h>

#include "kmod/base/assert.h"

/* Not NULL while the CPU is on a lane: the context of the slot that it serves, if any. */
DECLARE_PER_CPU(void *, lane_owner);
#define LANE_HOUSEKEEPING ((void *)1)

#define assert_on_lane() lockdep_assert(raw_irqs_disabled() && raw_cpu_read(lane_owner))
#define assert_off_lane() lockdep_assert(!this_cpu_read(lane_owner))

struct lane_guard {
	unsigned long irq_flags;
	bool was_busy;
};

/* Nothing that can be probed is called before the CPU is marked busy. */
static __always_inline void lane_occupy(void *owner, bool irqs_were_on)
{
	assert_irqs_off();
	raw_cpu_write(lane_owner, owner);
	barrier();
	if (irqs_were_on)
		trace_hardirqs_off();
}

static __always_inline void lane_vacate(bool irqs_were_on)
{
	assert_on_lane();
	if (irqs_were_on)
		trace_hardirqs_on();
	barrier();
	raw_cpu_write(lane_owner, NULL);
}

/* Returns false if the CPU is busy. Either way interrupts are off until lane_leave(). */
static __always_inline bool lane_enter(struct lane_guard *guard)
{
	raw_local_irq_save(guard->irq_flags);
	guard->was_busy = raw_cpu_read(lane_owner);
	if (unlikely(guard->was_busy))
		return false;
	lane_occupy(LANE_HOUSEKEEPING, !raw_irqs_disabled_flags(guard->irq_flags));
	return true;
}

static __always_inline void lane_leave(const struct lane_guard *guard)
{
	if (likely(!guard->was_busy))
		lane_vacate(!raw_irqs_disabled_flags(guard->irq_flags));
	raw_local_irq_restore(guard->irq_flags);
}
