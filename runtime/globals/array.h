/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Arrays, and scalars that hold a stack. The keys are in lane->values, and the caller holds the
 * lock. In a pattern, each bit of `wild` marks a key that matches anything.
 */
#pragma once

#include "runtime/globals/key.h"

/* For lowered code. A string that is returned lasts until the array changes. */
s64 tc_array_get(struct tc_lane *lane, struct tc_variable *array);
void tc_array_set(struct tc_lane *lane, struct tc_variable *array, s64 number);
s64 tc_array_increase(struct tc_lane *lane, struct tc_variable *array, s64 amount);
s64 tc_array_has(struct tc_lane *lane, struct tc_variable *array, u64 wild);
void tc_array_delete(struct tc_lane *lane, struct tc_variable *array, u64 wild);
/* The same for an array whose only key is a long or a stack, which is passed instead. */
s64 tc_array_get_by_word(struct tc_lane *lane, struct tc_variable *array, u64 word);
s64 tc_array_increase_by_word(struct tc_lane *lane, struct tc_variable *array, s64 amount,
			      u64 word);

void tc_stack_assign(struct tc_stack **target, struct tc_stack *stack);
s64 tc_stack_order(struct tc_stack *a, struct tc_stack *b);

static __always_inline struct tc_element *tc_array_find(const struct tc_variable *array,
							struct tc_key key)
{
	for (struct tc_link *link = tc_hash_chain(&array->table, key.hash); link; link = link->next)
		if (link->hash == key.hash &&
		    tc_key_is_of(key, container_of(link, struct tc_element, link)))
			return container_of(link, struct tc_element, link);
	return NULL;
}

/* For a key that the array lacks. Adds an element with an empty value, or fails the lane. */
struct tc_element *tc_array_add(struct tc_lane *lane, struct tc_variable *array, struct tc_key key);
/* The same, with no regard to the array's size or its lower layer. */
struct tc_element *tc_array_insert(struct tc_lane *lane, struct tc_variable *array,
				   struct tc_key key);
void tc_array_remove(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element);
void tc_raise_array_full(struct tc_lane *lane, const struct tc_variable *array);

/* These leave an aggregate's cells alone. Linking needs room in the table. */
void tc_array_link(struct tc_variable *array, struct tc_element *element);
void tc_array_unlink(struct tc_variable *array, struct tc_element *element);
/* Neither it nor its cells are in a table that is still used. */
void tc_element_free(struct tc_lane *lane, const struct tc_variable *array,
		     struct tc_element *element);

bool tc_element_matches(struct tc_lane *lane, const struct tc_variable *array,
			struct tc_element *element, u64 wild);
/* Not for aggregates. The element may be NULL. */
union tc_value tc_element_value(const struct tc_variable *array, const struct tc_element *element);
