// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/foreach.h"

#include "runtime/exec/run.h"

static void release(struct tc_lane *lane, struct tc_iterator *iterator)
{
	tc_listing_release(lane, &iterator->listing);
	*iterator = (struct tc_iterator){};
}

void tc_foreach_release(struct tc_lane *lane, struct tc_iterator *iterators, u64 count)
{
	while (count--)
		release(lane, iterators++);
}

void tc_foreach_start(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator,
		      u64 plan, s64 limit)
{
	u32 order = (u8)plan;
	u64 wild = plan >> 8;

	release(lane, iterator);
	iterator->global = array->global;
	iterator->removals = array->removals;
	iterator->left = min_t(s64, limit, array->table.count);
	if (iterator->left <= 0)
		return;

	if ((order & ~TC_DESCENDING) == TC_UNSORTED && wild == (1U << array->key_count) - 1)
		iterator->next_element = array->oldest;
	else
		iterator->left = tc_listing_make(lane, &iterator->listing, array, order, wild,
						 iterator->left);
	if (lane->failure)
		release(lane, iterator);
	tc_credit_elements(lane, iterator->left);
}

/* The elements that an iterator points to are all there as long as none has been removed. */
static bool is_usable(struct tc_lane *lane, const struct tc_variable *array,
		      const struct tc_iterator *iterator)
{
	if (likely(iterator->global == array->global && iterator->removals == array->removals))
		return true;
	tc_raise(&lane->context, "array '%s' was changed during foreach", array->name);
	return false;
}

u64 tc_foreach_next(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator)
{
	struct tc_node *node = iterator->listing.first;

	if (iterator->left <= 0) {
		release(lane, iterator);
		return false;
	}
	if (!is_usable(lane, array, iterator))
		return false;

	iterator->left--;
	if (node) {
		iterator->element = tc_listed_element(&iterator->listing, node);
		iterator->listing.first = node->next;
	} else {
		iterator->element = iterator->next_element;
		iterator->next_element = iterator->element->newer;
	}
	return true;
}

s64 tc_foreach_get(struct tc_lane *lane, struct tc_variable *array, struct tc_iterator *iterator,
		   u64 column)
{
	if (!iterator->element) {
		tc_raise(&lane->context, "foreach over '%s' is at no element", array->name);
		return 0;
	}
	if (!is_usable(lane, array, iterator))
		return 0;
	return tc_column_value(lane, array, iterator->element, column).number;
}
