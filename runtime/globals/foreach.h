/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * foreach. A loop over a whole array in the order of insertion follows the array's own list. Any
 * other works on a list of its own, so loops can nest and readers can share the lock.
 */
#pragma once

#include "runtime/globals/sort.h"

/* In a frame. Zeroed, it has no elements. */
struct tc_iterator {
	const struct tc_global *global;
	struct tc_element *element;
	struct tc_element *next_element; /* one or the other */
	struct tc_listing listing;
	s64 left;
	u64 removals; /* the array's, when the loop began */
};

/* How tc_foreach_start() is told of the instruction's mode and its pattern's wildcards. */
#define TC_FOREACH_PLAN(order, wild) ((order) | (wild) << 8)

/* For lowered code. The pattern is in lane->values. */
void tc_foreach_start(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator,
		      u64 plan, s64 limit);
u64 tc_foreach_next(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator);
s64 tc_foreach_get(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator,
		   u64 column);
void tc_foreach_release(struct tc_lane *lane, struct tc_iterator *iterators, u64 count);
