// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/lock.h"

#include "runtime/globals/overlay.h"

struct set_waiter {
	struct tc_waiter waiter;
	const struct tc_lock_set *set;
};

struct tc_lock_set *tc_lock_set_new(struct tc_program *program, u32 uses)
{
	struct tc_lock_set *set = tc_program_alloc(
		program, sizeof(*set) + uses * (sizeof(set->locks[0]) + sizeof(set->uses[0])));

	if (set)
		set->uses = (struct tc_use *)(set->locks + uses);
	return set;
}

void tc_lock_set_finish(struct tc_lock_set *set, bool is_exclusive)
{
	u32 on_lanes = 0;

	set->count = set->access = 0;
	for (const struct tc_use *use = set->uses; use < set->uses + set->use_count; use++) {
		bool writes = is_exclusive || use->access & (TC_ADDS | TC_WRITES);

		set->access |= use->access;
		if (tc_has_lane_locks(use->variable))
			on_lanes |= use->access;
		else
			set->locks[set->count++] =
				(struct tc_lock){ &use->variable->lock,
						  writes ? TC_LOCK_WRITE : TC_LOCK_READ };
	}
	if (on_lanes)
		set->locks[set->count++].kind =
			on_lanes == TC_ADDS && !is_exclusive ? TC_LOCK_LANE : TC_LOCK_ALL_LANES;
}

static void unlock_lanes(struct tc_program *program, u32 count)
{
	while (count--)
		tc_spin_unlock(&program->present_lanes[count]->shard_lock);
	tc_spin_unlock(&program->lanes_lock);
}

static bool lock_lanes(struct tc_program *program, struct tc_waiter *waiter)
{
	if (!tc_spin_acquire(&program->lanes_lock, TC_SPIN_WRITER, waiter))
		return false;
	program->locked_lanes = tc_present_lanes(program);
	for (u32 i = 0; i < program->locked_lanes; i++) {
		u64 *word = &program->present_lanes[i]->shard_lock;

		if (cmpxchg(word, 0, TC_SPIN_WRITER) &&
		    !tc_spin_acquire(word, TC_SPIN_WRITER, waiter)) {
			unlock_lanes(program, i);
			return false;
		}
	}
	return true;
}

static bool acquire(struct tc_lane *lane, const struct tc_lock *lock, struct tc_waiter *waiter)
{
	switch (lock->kind) {
	case TC_LOCK_READ:
		return tc_spin_acquire(lock->word, TC_SPIN_READER, waiter);
	case TC_LOCK_WRITE:
		return tc_spin_acquire(lock->word, TC_SPIN_WRITER, waiter);
	case TC_LOCK_LANE:
		return tc_spin_acquire(&lane->shard_lock, TC_SPIN_WRITER, waiter);
	default:
		return lock_lanes(lane->context.program, waiter);
	}
}

bool tc_lock(struct tc_lane *lane, const struct tc_lock *lock)
{
	struct tc_waiter waiter = { .context = &lane->context };

	return acquire(lane, lock, &waiter);
}

void tc_unlock(struct tc_lane *lane, const struct tc_lock *lock)
{
	struct tc_program *program = lane->context.program;

	switch (lock->kind) {
	case TC_LOCK_READ:
		tc_spin_unlock_read(lock->word);
		break;
	case TC_LOCK_WRITE:
		tc_spin_unlock(lock->word);
		break;
	case TC_LOCK_LANE:
		tc_spin_unlock(&lane->shard_lock);
		break;
	default:
		unlock_lanes(program, program->locked_lanes);
	}
}

static void unlock_first(struct tc_lane *lane, const struct tc_lock_set *set, u32 count)
{
	while (count--)
		tc_unlock(lane, &set->locks[count]);
}

/* Asks a report to give up its locks, if this handler could then run beside it. */
static void ask_report_to_yield(struct tc_waiter *waiter)
{
	struct tc_program *program = waiter->context->program;
	const struct tc_lock_set *report = READ_ONCE(program->report_locks);

	if (report &&
	    tc_overlay_admits(report, container_of(waiter, struct set_waiter, waiter)->set))
		WRITE_ONCE(program->report_is_awaited, true);
}

u64 tc_lock_rest(struct tc_lane *lane, const struct tc_lock_set *set, u64 held)
{
	struct set_waiter waiting = {
		{ .context = &lane->context, .on_contention = ask_report_to_yield }, set
	};
	const struct tc_lock_set *overlaid;

	for (; held < set->count; held++) {
		if (!acquire(lane, &set->locks[held], &waiting.waiter)) {
			unlock_first(lane, set, held);
			return TC_RESULT_LOCK_TIMEOUT;
		}
	}
	overlaid = READ_ONCE(lane->context.program->overlaid);
	if (likely(!overlaid) || tc_overlay_admits(overlaid, set))
		return TC_RESULT_DONE;
	tc_unlock_all(lane, set);
	return TC_RESULT_EXCLUDED;
}

void tc_unlock_all(struct tc_lane *lane, const struct tc_lock_set *set)
{
	unlock_first(lane, set, set->count);
}
