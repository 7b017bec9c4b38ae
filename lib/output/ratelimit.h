/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Admits so many events a second, after a burst of some seconds' worth. */
#pragma once

#include "runtime/platform.h"

struct ratelimit {
	u64 interval_ns, burst_ns;
	u64 used_until_ns;
};

static inline struct ratelimit ratelimit_new(u32 rate, u32 burst_seconds)
{
	return (struct ratelimit){ NSEC_PER_SEC / rate, burst_seconds * NSEC_PER_SEC, 0 };
}

static inline bool ratelimit_allows(struct ratelimit *ratelimit, u64 time_ns)
{
	u64 used_until_ns = max_t(u64, ratelimit->used_until_ns, time_ns) + ratelimit->interval_ns;

	if (used_until_ns > time_ns + ratelimit->burst_ns)
		return false;
	ratelimit->used_until_ns = used_until_ns;
	return true;
}
