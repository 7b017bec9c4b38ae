// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/spin.h"

#include "runtime/exec/run.h"

#define SPINS_PER_ROUND 64
/* A round that takes longer was not all spent waiting: this virtual CPU was descheduled. */
#define LONGEST_ROUND_NS 8000ULL
/* For so long a free lock is kept for the oldest waiter, which may be descheduled too. */
#define HANDOFF_SPINS 256

static u32 ticket_of(u64 word)
{
	return word >> 32;
}

static bool comes_first(const struct tc_waiter *waiter, u32 ticket)
{
	return !ticket || (waiter->ticket && (s32)(waiter->ticket - ticket) <= 0);
}

/* The first round is neither timed nor queued for, as most waits end within it. */
static bool keep_waiting(struct tc_waiter *waiter)
{
	u64 now, limit;

	cpu_relax();
	if (++waiter->spins % SPINS_PER_ROUND)
		return true;

	now = tc_clock_ns();
	if (waiter->ticket)
		waiter->waited_ns += min_t(u64, now - waiter->clock_ns, LONGEST_ROUND_NS);
	else
		waiter->ticket = now | 1;
	waiter->clock_ns = now;

	if (waiter->context->may_sleep) {
		tc_pause(waiter->context);
		return true;
	}
	limit = tc_host_in_nmi(waiter->context) ? TC_NMI_LOCK_TIMEOUT_NS : TC_LOCK_TIMEOUT_NS;
	if (waiter->on_contention && 4 * waiter->waited_ns >= limit)
		waiter->on_contention(waiter);
	return waiter->waited_ns < limit;
}

static void leave_queue(u64 *lock, const struct tc_waiter *waiter)
{
	u64 word;

	do
		word = READ_ONCE(*lock);
	while (ticket_of(word) == waiter->ticket && cmpxchg(lock, word, (u32)word) != word);
}

bool tc_spin_acquire(u64 *lock, u64 as, struct tc_waiter *waiter)
{
	u32 conflicts = as == TC_SPIN_WRITER ? U32_MAX : TC_SPIN_WRITER;
	u32 free_spins = 0;

	do {
		u64 word = READ_ONCE(*lock);
		bool is_first = comes_first(waiter, ticket_of(word));

		free_spins = word & conflicts ? 0 : free_spins + 1;
		if (free_spins && (is_first || free_spins > HANDOFF_SPINS)) {
			/* The other waiters then put up their tickets again. */
			if (cmpxchg(lock, word, (u32)word + as) == word)
				return true;
		} else if (is_first && waiter->ticket != ticket_of(word)) {
			cmpxchg(lock, word, (u64)waiter->ticket << 32 | (u32)word);
		}
	} while (keep_waiting(waiter));

	leave_queue(lock, waiter);
	return false;
}
