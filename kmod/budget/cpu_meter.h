/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The CPU time that one probe takes on one CPU. Reading the clock costs more than a simple handler,
 * so where hits are frequent and cheap, only one now and then is timed, and stands for the others.
 */
#pragma once

#include "kmod/base/lane.h"
#include "runtime/platform.h"

struct cpu_meter {
	s32 countdown;	 /* a hit is timed when this falls below 0 */
	u32 skipped;	 /* what it started from */
	u32 max_skipped; /* the most that it may start from next time */
	u64 last_ns;
	u64 exact_until_ns;
	u64 total_ns;
};

/* On a lane. Returns 0 if this hit is not to be timed. */
static __always_inline u64 cpu_meter_start(struct cpu_meter *meter)
{
	assert_on_lane();
	return likely(--meter->countdown >= 0) ? 0 : tc_clock_ns();
}

/* On a lane, within a timed hit. For a while, no hit of the probe is left untimed. */
void cpu_meter_time_each_hit(struct cpu_meter *meter, u64 now_ns);

/* On a lane. For time that was measured otherwise. */
static inline void cpu_meter_add(struct cpu_meter *meter, u64 ns)
{
	assert_on_lane();
	WRITE_ONCE(meter->total_ns, meter->total_ns + ns);
}

/*
 * Returns the time to charge for this hit and those before it. trap_ns is what each hit costs
 * outside the timed part.
 */
u64 cpu_meter_stop(struct cpu_meter *meter, u64 start_ns, u32 trap_ns);
