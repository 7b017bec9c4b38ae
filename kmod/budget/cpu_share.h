/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps some work within a share of one CPU's time. Used on that CPU, with interrupts off. */
#pragma once

#include <linux/minmax.h>
#include <linux/time64.h>

#include "kmod/base/assert.h"

struct cpu_share {
	u64 paid_until_ns;
};

/* No handler takes longer, unless its virtual CPU was descheduled. */
#define LONGEST_CHARGE_NS (4 * NSEC_PER_MSEC)

/* For work that may take one part in so many of the time. */
static inline void cpu_share_charge(struct cpu_share *share, u32 parts, u64 start_ns, u64 cost_ns)
{
	assert_irqs_off();
	share->paid_until_ns = max(share->paid_until_ns, start_ns) +
			       parts * min_t(u64, cost_ns, LONGEST_CHARGE_NS);
}

/* When the work may go on, if it may run so far ahead of its share. */
static inline s64 cpu_share_next_turn(const struct cpu_share *share, u64 burst_ns)
{
	return share->paid_until_ns - burst_ns;
}
