// SPDX-License-Identifier: GPL-2.0-or-later
/* What handlers do to an overlaid array. overlay_merge.c puts the layers on and takes them off. */
#include "runtime/globals/overlay.h"

#include "runtime/exec/run.h"
#include "runtime/globals/array.h"
#include "runtime/globals/garbage.h"

#define LOOKUPS_COST 150

bool tc_overlay_admits(const struct tc_lock_set *report, const struct tc_lock_set *handler)
{
	const struct tc_use *theirs = report->uses, *end = theirs + READ_ONCE(report->use_count);

	if (!(handler->access & (TC_READS | TC_SCANS)))
		return true;
	for (const struct tc_use *use = handler->uses; use < handler->uses + handler->use_count;
	     use++) {
		while (theirs < end && theirs->variable < use->variable)
			theirs++;
		if (theirs == end || theirs->variable != use->variable)
			continue;
		if (use->access & TC_SCANS ||
		    (use->access & TC_READS && theirs->access & (TC_ADDS | TC_WRITES)))
			return false;
	}
	return true;
}

struct tc_element *tc_overlay_find_lower(const struct tc_variable *array, struct tc_key key)
{
	if (array->overlay.is_opaque || tc_array_find(array->overlay.whiteouts, key))
		return NULL;
	return tc_array_find(array->lower, key);
}

struct tc_element *tc_overlay_add(struct tc_lane *lane, struct tc_variable *array,
				  struct tc_key key)
{
	struct tc_overlay *overlay = &array->overlay;
	struct tc_element *below, *element;

	tc_charge(lane, LOOKUPS_COST);
	if (tc_overlay_writes_through(array))
		return tc_array_find(array->lower, key) ?: tc_array_add(lane, array->lower, key);

	below = overlay->is_readable ? tc_overlay_find_lower(array, key) : NULL;
	if (!below && !array->wraps && overlay->count >= array->capacity) {
		tc_raise_array_full(lane, array);
		return NULL;
	}
	element = tc_array_insert(lane, array, key);
	if (!element)
		return NULL;
	overlay->count += !below;
	/* A string or a stack is about to be replaced, and an aggregate's layers add up. */
	if (array->global->type == 'l') {
		element->value.number = below ? below->value.number : 0;
		element->link.is_increment = !overlay->is_readable;
	}
	return element;
}

void tc_overlay_delete(struct tc_lane *lane, struct tc_variable *array, struct tc_key key)
{
	struct tc_overlay *overlay = &array->overlay;
	struct tc_element *above = tc_array_find(array, key), *below = NULL;
	bool is_known = overlay->is_readable || overlay->is_merging;

	tc_charge(lane, LOOKUPS_COST);
	if (is_known)
		below = tc_overlay_find_lower(array, key);

	if (overlay->is_merging) {
		if (below)
			tc_array_remove(lane, array->lower, below);
	} else if (is_known ? !!below :
			      !overlay->is_opaque && !tc_array_find(overlay->whiteouts, key)) {
		if (!tc_array_insert(lane, overlay->whiteouts, key))
			return;
	}
	if (overlay->count && (above || (below && overlay->is_readable)))
		overlay->count--;
	if (above)
		tc_array_remove(lane, array, above);
}

void tc_overlay_delete_all(struct tc_lane *lane, struct tc_variable *array)
{
	tc_array_discard(lane, array->overlay.whiteouts);
	array->overlay.count = 0;
	if (array->overlay.is_merging)
		tc_array_discard(lane, array->lower);
	else
		array->overlay.is_opaque = true;
}
