/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Admits so many events a second, after a burst of some seconds' worth. */
#pragma once

#include "runtime/platform.h"

struct limiter {
	u64 interval_ns, burst_ns;
	u64 paid_until_ns;
};

static inline struct limiter limiter_new(u32 rate, u32 burst_seconds)
{
	return (struct limiter){ NSEC_PER_SEC / rate, burst_seconds * NSEC_PER_SEC, 0 };
}

static inline bool limiter_admits(struct limiter *limiter, u64 time_ns)
{
	u64 paid_until_ns = max_t(u64, limiter->paid_until_ns, time_ns) + limiter->interval_ns;

	if (paid_until_ns > time_ns + limiter->burst_ns)
		return false;
	limiter->paid_until_ns = paid_until_ns;
	return true;
}
