/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The list of the elements that a foreach goes through. Each element has room to be on one such
 * list, so that a trace with no memory left can still sort. A second list of the same array, at
 * the same time, takes its nodes from the pool.
 */
#pragma once

#include "runtime/exec/state.h"

/* Zeroed, it is empty. */
struct tc_listing {
	struct tc_node *first;
	u64 *owner; /* the array's flag, while the nodes are the elements' own */
	struct tc_entry_block *blocks;
};

/* A node from the pool. */
struct tc_entry {
	struct tc_node node;
	struct tc_element *element;
};

static inline struct tc_element *tc_listed_element(const struct tc_listing *listing,
						   struct tc_node *node)
{
	return listing->owner ? container_of(node, struct tc_element, listed) :
				container_of(node, struct tc_entry, node)->element;
}

/*
 * Lists the first `limit` elements, in the order, of those that match the pattern in lane->values.
 * Returns how many. If the lane has failed, the listing can only be released.
 */
u64 tc_listing_make(struct tc_lane *lane, struct tc_listing *listing, struct tc_variable *array,
		    u32 order, u64 wild, u64 limit);
void tc_listing_release(struct tc_lane *lane, struct tc_listing *listing);

/* A key, the value, or what is extracted from it. */
union tc_value tc_column_value(struct tc_lane *lane, const struct tc_variable *array,
			       struct tc_element *element, u32 column);
