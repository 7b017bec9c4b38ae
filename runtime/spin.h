/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Waiting with a deadline. A handler can never wait for ever, since whoever it waits for may be
 * the code that it interrupted.
 */
#pragma once

#include "runtime/platform.h"

/* Holders are quick, but a virtual CPU can be descheduled for a long time while it holds a lock. */
#define TC_LOCK_TIMEOUT_NS 500000000ULL

struct tc_patience {
	u64 deadline;
};

/* Call in a loop with a zeroed patience. Returns false once the time is up. */
static inline bool tc_keep_waiting(struct tc_patience *patience)
{
	cpu_relax();
	if (!patience->deadline)
		patience->deadline = tc_clock_ns() + TC_LOCK_TIMEOUT_NS;
	return tc_clock_ns() < patience->deadline;
}

/* A spin lock is 0 or 1. */
static inline bool tc_spin_lock_within(u32 *lock, struct tc_patience *patience)
{
	while (READ_ONCE(*lock) || xchg(lock, 1))
		if (!tc_keep_waiting(patience))
			return false;
	return true;
}

static inline bool tc_spin_lock(u32 *lock)
{
	struct tc_patience patience = {};

	return tc_spin_lock_within(lock, &patience);
}

static inline void tc_spin_unlock(u32 *lock)
{
	smp_store_release(lock, 0);
}
