/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Readers-writer spin locks for code that has interrupts off. Waiting is bounded, since the holder
 * may be a virtual CPU that is not running, and fair: the lock goes to the oldest waiter.
 */
#pragma once

#include "runtime/exec/context.h"

/*
 * A lock is a u64, and 0 when nobody holds it or waits. The lowest byte is the writer's, so that a
 * store releases it. Readers are counted above that. The upper half is the oldest waiter's ticket.
 */
#define TC_SPIN_WRITER 1
#define TC_SPIN_READER (1 << 8)

#define TC_LOCK_TIMEOUT_NS (1000 * 1000)
#define TC_NMI_LOCK_TIMEOUT_NS (20 * 1000)

/* One wait, for one lock or several. Zero all but the first two. */
struct tc_waiter {
	struct tc_context *context;
	/* Or NULL. Called now and then, once a quarter of the time is up. */
	void (*on_contention)(struct tc_waiter *waiter);
	u64 clock_ns, waited_ns;
	u32 spins, ticket;
};

/* `as` is TC_SPIN_WRITER or TC_SPIN_READER. Returns false if the time is up. */
bool tc_spin_acquire(u64 *lock, u64 as, struct tc_waiter *waiter);

static inline bool tc_spin_lock(struct tc_context *context, u64 *lock)
{
	struct tc_waiter waiter = { .context = context };

	return !cmpxchg(lock, 0, TC_SPIN_WRITER) || tc_spin_acquire(lock, TC_SPIN_WRITER, &waiter);
}

static inline bool tc_spin_is_locked(const u64 *lock)
{
	return (u32)READ_ONCE(*lock);
}

static inline void tc_spin_unlock(u64 *lock)
{
	lockdep_assert(tc_spin_is_locked(lock));
	smp_store_release((u8 *)lock, 0);
}

static inline void tc_spin_unlock_read(u64 *lock)
{
	lockdep_assert(tc_spin_is_locked(lock));
	tc_atomic_add(lock, -(u64)TC_SPIN_READER);
}
