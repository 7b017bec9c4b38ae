// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/cpu_meter.h"

#include <linux/hash.h>
#include <linux/time64.h>

#include "kmod/base/lane.h"

#define MAX_SKIPPED 1024
#define AIMED_GAP_NS (4 * NSEC_PER_MSEC) /* between timed hits */
#define SLOW_HIT_NS (20 * NSEC_PER_USEC)
#define EXACT_NS (100 * NSEC_PER_MSEC)

static u32 next_max_skipped(const struct cpu_meter *meter, u64 gap_ns)
{
	if (meter->last_ns < meter->exact_until_ns || gap_ns > 4 * AIMED_GAP_NS)
		return 0;
	if (gap_ns > AIMED_GAP_NS)
		return meter->max_skipped / 2;
	return min(2 * meter->max_skipped + 2, (u32)MAX_SKIPPED);
}

void cpu_meter_time_each_hit(struct cpu_meter *meter, u64 now_ns)
{
	assert_on_lane();
	meter->exact_until_ns = max(meter->exact_until_ns, now_ns + EXACT_NS);
}

u64 cpu_meter_stop(struct cpu_meter *meter, u64 start_ns, u32 trap_ns)
{
	u64 now = max(tc_clock_ns(), start_ns);
	u64 duration = now - start_ns + trap_ns, gap = now - meter->last_ns;
	u64 cost = duration * (meter->skipped + 1);

	/*
	 * A slow hit is either a virtual CPU that was descheduled or a handler's rare, costly path.
	 * It cannot stand for others, so for a while each hit is timed.
	 */
	if (duration > SLOW_HIT_NS)
		meter->exact_until_ns = now + min(1000 * duration, (u64)NSEC_PER_SEC);
	cost = min(cost, max(gap, duration));
	cpu_meter_add(meter, cost);

	meter->last_ns = now;
	meter->max_skipped = next_max_skipped(meter, gap);
	/* At random, so as not to fall in step with the workload. */
	meter->skipped = reciprocal_scale(hash_64(now, 32), meter->max_skipped + 1);
	meter->countdown = meter->skipped;
	return cost;
}
