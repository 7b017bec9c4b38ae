/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The process of -x or -c and its descendants, by their ids in the initial namespace. A process
 * joins when a member forks it, so it stays a member whoever adopts it. One that has exited is a
 * member until its id is given out again.
 */
#pragma once

#include <linux/bitops.h>
#include <linux/list.h>
#include <linux/mm_types.h>
#include <linux/threads.h>

#include "kmod/base/reason.h"

struct slot;

struct target_set {
	struct list_head node;
	bool is_filled;		 /* with those that were there before it */
	bool has_target;	 /* it had not exited by then */
	unsigned long members[]; /* a bit for each id, so that a fork allocates nothing */
};

/* May sleep; under the slot's sites_lock. Makes the slot's set, if it has a target and no set. */
int target_set_need(struct slot *slot, struct reason *why);
/* May sleep. Nothing uses the slot any more. */
void target_set_release(struct slot *slot);

/* Any context. set may be NULL. */
static inline bool target_set_has(const struct target_set *set, s64 id)
{
	return set && id > 0 && id < PID_MAX_LIMIT && test_bit(id, set->members);
}

/* The lowest member above id, or 0. This may go through the whole set. */
pid_t target_set_next(const struct target_set *set, pid_t id);
