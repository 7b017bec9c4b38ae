/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An aggregate's histogram: a scalar's, or that of the element that lane->values name. */
#pragma once

#include "runtime/exec/state.h"

static inline u32 tc_bucket_of(const struct tc_variable *variable, s64 value)
{
	const struct tc_global *global = variable->global;

	if (global->histogram == TC_HISTOGRAM_LOG) {
		u64 magnitude = value < 0 ? -(u64)value : (u64)value;
		u32 bits = magnitude ? 64 - __builtin_clzll(magnitude) : 0;

		return value < 0 ? TC_LOG_BUCKETS / 2 - bits : TC_LOG_BUCKETS / 2 + bits;
	}
	if (value < global->low)
		return 0;
	return 1 + min_t(u64, ((u64)value - global->low) / global->step, variable->buckets - 2);
}

/* For lowered code. */
s64 tc_histogram_bucket(struct tc_lane *lane, struct tc_variable *variable, s64 bucket);
/* Into a string or, if that is NULL, to the output. */
void tc_histogram_print(struct tc_lane *lane, struct tc_variable *variable, char *to);
