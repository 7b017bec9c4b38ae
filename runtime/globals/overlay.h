/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Overlays let a long report and the other handlers run side by side, with the result that they
 * would have if the report had run in an instant, and they after it.
 *
 * The report takes the data of its globals with it, into their lower layers, and gives up its
 * locks. The handlers go on with the same variables, which now hold only their changes. When the
 * report ends, the layers are merged in steps.
 *
 * If the report only reads a global, handlers can read it too: an element that they have not
 * changed is found below, and copied up when they change it. If the report writes it, its value
 * is not known yet, so they can only add, assign and delete. Any other handler is skipped.
 */
#pragma once

#include "runtime/globals/key.h"
#include "runtime/globals/lock.h"

/* Whether a handler with this set can run beside a report with the other. */
bool tc_overlay_admits(const struct tc_lock_set *report, const struct tc_lock_set *handler);

/* On the report lane, with the set's exclusive locks held. The lane then sees the lower layers. */
void tc_overlay_begin(struct tc_lane *lane, const struct tc_lock_set *set);
/* May sleep, and no lock is held. Raises an error if what was added overfills an array. */
void tc_overlay_end(struct tc_lane *lane);

/* The layer that this lane works on. */
static inline struct tc_variable *tc_layer_of(const struct tc_lane *lane,
					      struct tc_variable *variable)
{
	return variable->changes ? (void *)((char *)variable + lane->layer_offset) : variable;
}

/* The rest are for a variable that has a lower layer, under its lock. */

/* The element below that has not been deleted, or NULL. */
struct tc_element *tc_overlay_find_lower(const struct tc_variable *array, struct tc_key key);
/* For a key that the upper layer lacks. Returns the element to change, or raises an error. */
struct tc_element *tc_overlay_add(struct tc_lane *lane, struct tc_variable *array,
				  struct tc_key key);
void tc_overlay_delete(struct tc_lane *lane, struct tc_variable *array, struct tc_key key);
/* After the upper layer has been emptied. */
void tc_overlay_delete_all(struct tc_lane *lane, struct tc_variable *array);

/* Towards the end of a merge new keys go straight below, so that the upper layer only shrinks. */
static inline bool tc_overlay_writes_through(const struct tc_variable *array)
{
	return array->overlay.is_merging && !array->overlay.whiteouts->table.count;
}
