// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/cpu_meter.h"

#include <linux/hash.h>
#include <linux/time64.h>

#define MAX_SKIPPED 1024
#define AIMED_GAP_NS (4 * NSEC_PER_MSEC) /* between timed hits */
#define SLOW_HIT_NS (20 * NSEC_PER_USEC)
#define EXACT_NS (100 * NSEC_PER_MSEC)

static u32 next_max_skipped(const struct cpu_meter *cpu_meter, u64 gap_ns)
{
	if (cpu_meter->last_ns < cpu_meter->exact_until_ns || gap_ns > 4 * AIMED_GAP_NS)
		return 0;
	if (gap_ns > AIMED_GAP_NS)
		return cpu_meter->max_skipped / 2;
	return min(2 * cpu_meter->max_skipped + 2, (u32)MAX_SKIPPED);
}

void cpu_meter_time_each_hit(struct cpu_meter *cpu_meter, u64 now_ns)
{
	cpu_meter->exact_until_ns = max(cpu_meter->exact_until_ns, now_ns + EXACT_NS);
}

u64 cpu_meter_stop(struct cpu_meter *cpu_meter, u64 start_ns, u32 trap_ns)
{
	u64 now = max(tc_clock_ns(), start_ns);
	u64 duration = now - start_ns + trap_ns, gap = now - cpu_meter->last_ns;
	u64 cost = duration * (cpu_meter->skipped + 1);

	/*
	 * A slow hit is either a virtual CPU that was descheduled or a handler's rare, costly path.
	 * It cannot stand for others, so for a while each hit is timed.
	 */
	if (duration > SLOW_HIT_NS)
		cpu_meter->exact_until_ns = now + min(1000 * duration, (u64)NSEC_PER_SEC);
	cost = min(cost, max(gap, duration));
	cpu_meter_add(cpu_meter, cost);

	cpu_meter->last_ns = now;
	cpu_meter->max_skipped = next_max_skipped(cpu_meter, gap);
	/* At random, so as not to fall in step with the workload. */
	cpu_meter->skipped = reciprocal_scale(hash_64(now, 32), cpu_meter->max_skipped + 1);
	cpu_meter->countdown = cpu_meter->skipped;
	return cost;
}
