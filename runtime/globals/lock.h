/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A handler holds the locks of all globals that it may touch, taken in the order of their numbers.
 *
 * A plain global has a readers-writer lock. All aggregates share one lock on each lane, which comes
 * last: `<<<` takes the lane's own, which no other CPU touches until something reads or deletes,
 * and takes them all. An aggregate's own lock then only orders lanes that add elements at once.
 */
#pragma once

#include "runtime/exec/spin.h"
#include "runtime/exec/state.h"

enum tc_lock_kind { TC_LOCK_READ, TC_LOCK_WRITE, TC_LOCK_LANE, TC_LOCK_ALL_LANES };

struct tc_lock {
	u64 *word; /* for the first two kinds */
	enum tc_lock_kind kind;
};

enum tc_access {
	TC_ADDS = 1 << 0,   /* `<<<` */
	TC_WRITES = 1 << 1, /* in any other way */
	TC_READS = 1 << 2,  /* a scalar, or one element */
	TC_SCANS = 1 << 3,  /* goes through the elements */
};

struct tc_use {
	struct tc_variable *variable;
	u32 access; /* enum tc_access */
};

/* The globals that a handler uses and others may change, in order, and the locks for them. */
struct tc_lock_set {
	struct tc_use *uses;
	u32 use_count;
	u32 access; /* of all uses together */
	u32 count;
	struct tc_lock locks[];
};

/* Adding to a wrapping array may remove from it, so that is locked like a plain global. */
static inline bool tc_has_lane_locks(const struct tc_variable *variable)
{
	return variable->shard && !variable->wraps;
}

/* The lock that keeps everyone else out. */
static inline struct tc_lock tc_exclusive_lock(struct tc_variable *variable)
{
	return (struct tc_lock){ &variable->lock,
				 tc_has_lane_locks(variable) ? TC_LOCK_ALL_LANES : TC_LOCK_WRITE };
}

/* May sleep. An empty set, with room for that many uses; or NULL. */
struct tc_lock_set *tc_lock_set_new(struct tc_program *program, u32 uses);
/* Works out the locks from the uses. */
void tc_lock_set_finish(struct tc_lock_set *set, bool is_exclusive);

/* Returns false if it times out. */
bool tc_lock(struct tc_lane *lane, const struct tc_lock *lock);
void tc_unlock(struct tc_lane *lane, const struct tc_lock *lock);

/*
 * Takes all but the first `held` locks, and returns TC_RESULT_DONE. With TC_RESULT_LOCK_TIMEOUT or
 * TC_RESULT_EXCLUDED it holds none at all.
 */
u64 tc_lock_rest(struct tc_lane *lane, const struct tc_lock_set *set, u64 held);
void tc_unlock_all(struct tc_lane *lane, const struct tc_lock_set *set);
