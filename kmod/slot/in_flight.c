// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/in_flight.h"

#include <linux/hash.h>
#include <linux/slab.h>

#include "kmod/slot/hit.h"
#include "runtime/globals/in_flight.h"

/*
 * Threads share the entries of a table, each of which says whose elements are still true:
 * everyone's, nobody's, or only those of the thread whose id it holds, plus one. So a collision can
 * only drop too much.
 */
#define THREAD_BITS 12
#define THREADS_SIZE (sizeof(u32) << THREAD_BITS)
#define ALL_THREADS 0
#define NO_THREAD U32_MAX

static u32 *entry_of(const struct in_flight *in_flight, s64 tid)
{
	return &in_flight->threads[hash_32(tid, THREAD_BITS)];
}

static bool is_up_to_date(void *in_flight, s64 tid)
{
	u32 entry = READ_ONCE(*entry_of(in_flight, tid));

	return entry == ALL_THREADS || entry == (u32)tid + 1;
}

void in_flight_invalidate(struct slot *slot)
{
	if (!slot->program->in_flight)
		return;
	tc_in_flight_invalidate(slot->program);
	if (READ_ONCE(slot->in_flight.has_missed))
		return;
	WRITE_ONCE(slot->in_flight.has_missed, true);
	slot_update_slow_path(slot);
}

static bool writes_in_flight(const struct site *site)
{
	return site->handler.writes_in_flight ||
	       (site->entry_handler && site->entry_handler->writes_in_flight);
}

void in_flight_note_miss(const struct site *site)
{
	if (writes_in_flight(site) && !site->ops->always_armed)
		in_flight_invalidate(site->slot);
}

static bool admits_thread(const struct site *site, struct tc_context *context, bool is_chosen)
{
	struct in_flight *in_flight = &site->slot->in_flight;
	s64 tid = current->pid;

	if (is_up_to_date(in_flight, tid)) {
		if (!is_chosen && writes_in_flight(site))
			WRITE_ONCE(*entry_of(in_flight, tid), NO_THREAD);
		return is_chosen;
	}
	if (!is_chosen || !tc_in_flight_drop_thread(context, tid))
		return false;
	WRITE_ONCE(*entry_of(in_flight, tid), tid + 1);
	return true;
}

bool in_flight_admits(const struct site *site, bool is_chosen)
{
	struct slot *slot = site->slot;
	struct tc_context *context = lane_context(slot);
	bool is_event = !site->ops->always_armed;

	assert_on_lane();
	if (!slot->program->in_flight)
		return is_chosen;
	if (is_event && !slot->program->in_flight->is_by_thread)
		is_chosen = true;
	/* A call that began before a pause must leave nothing behind during it. */
	if ((is_event && !READ_ONCE(slot->budget.one_in)) ||
	    (is_chosen && !tc_in_flight_settle(context))) {
		in_flight_note_miss(site);
		return false;
	}
	if (is_event && smp_load_acquire(&slot->in_flight.tracks_threads))
		return admits_thread(site, context, is_chosen);
	/* What is left is the end of a call whose beginning was passed over. */
	return is_chosen;
}

bool in_flight_begin_sampling(struct slot *slot)
{
	struct in_flight *in_flight = &slot->in_flight;

	might_sleep();
	if (!slot->program->in_flight || in_flight->tracks_threads)
		return true;
	if (!slot->program->in_flight->is_by_thread)
		return false;
	if (!in_flight->threads && !slot_charge_memory(slot, THREADS_SIZE, NULL)) {
		in_flight->threads = kvmalloc(THREADS_SIZE, GFP_SLOT);
		if (!in_flight->threads)
			slot_uncharge_memory(slot, THREADS_SIZE);
	}
	if (!in_flight->threads)
		return false;
	memset(in_flight->threads, 0, THREADS_SIZE);
	smp_store_release(&in_flight->tracks_threads, true);
	synchronize_rcu_expedited();
	return true;
}

void in_flight_end_sampling(struct slot *slot)
{
	struct lane_guard guard;

	might_sleep();
	if (!slot->in_flight.tracks_threads)
		return;
	synchronize_rcu_expedited();
	lane_enter(&guard);
	if (!tc_in_flight_drop_threads(lane_context(slot), is_up_to_date, &slot->in_flight))
		in_flight_invalidate(slot);
	lane_leave(&guard);
	WRITE_ONCE(slot->in_flight.tracks_threads, false);
}

void in_flight_settle(struct slot *slot)
{
	bool is_settled = !slot->program->in_flight;

	might_sleep();
	while (!is_settled && !slot_is_requested(slot, REQUEST_REMOVE)) {
		struct lane_guard guard;

		lane_enter(&guard);
		is_settled = tc_in_flight_settle(lane_context(slot));
		lane_leave(&guard);
		cond_resched();
	}
}

void in_flight_release(struct in_flight *in_flight)
{
	kvfree(in_flight->threads);
}
