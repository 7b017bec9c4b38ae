// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/array.h"

#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/garbage.h"
#include "runtime/globals/overlay.h"
#include "runtime/stack/stack.h"

#define ADD_COST 200
#define REMOVE_COST 150
#define VISIT_COST 50
/* A larger array, or one with more cells or buckets, is discarded instead. */
#define MOST_REMOVED_AT_ONCE 256
#define MOST_BUCKETS_KEPT 1024

static const char empty_string[8] __attribute__((aligned(8)));

void tc_stack_assign(struct tc_stack **target, struct tc_stack *stack)
{
	struct tc_stack *old = *target;

	stack = tc_stack_current(stack);
	tc_stack_get(stack);
	*target = stack;
	tc_stack_put(old);
}

s64 tc_stack_order(struct tc_stack *a, struct tc_stack *b)
{
	int order;

	if (a == b)
		return 0;
	a = tc_stack_current(a);
	b = tc_stack_current(b);
	order = tc_stack_compare(a, b);
	/* The same addresses in different objects are different keys, so they are not equal. */
	return order ? order : (a > b) - (a < b);
}

static u64 all_keys(const struct tc_variable *array)
{
	return (1U << array->key_count) - 1;
}

static u32 element_size(u32 key_words)
{
	return sizeof(struct tc_element) + key_words * sizeof(u64);
}

static void for_each_stack_key(const struct tc_variable *array, struct tc_element *element,
			       void (*visit)(struct tc_stack *stack))
{
	u64 *at = element->key;

	for (const char *type = array->keys; *type; at = tc_key_skip(at, *type++))
		if (*type == 'k')
			visit(tc_key_value(at, 'k').stack);
}

static void free_string(struct tc_lane *lane, char *string)
{
	u32 size = string ? tc_string_words(string) * sizeof(u64) : 0;

	tc_charge(lane, size);
	tc_pool_free(&lane->context, string, size);
}

void tc_element_free(struct tc_lane *lane, const struct tc_variable *array,
		     struct tc_element *element)
{
	tc_charge(lane, REMOVE_COST + 8 * element->link.key_words);
	if (array->global->type == 's')
		free_string(lane, element->value.string);
	else if (array->global->type == 'k')
		tc_stack_put(element->value.stack);
	else if (array->global->type == 'a')
		tc_cells_free(lane, array, element);
	if (array->has_stack_keys)
		for_each_stack_key(array, element, tc_stack_put);
	tc_pool_free(&lane->context, element, element_size(element->link.key_words));
}

void tc_array_unlink(struct tc_variable *array, struct tc_element *element)
{
	if (array->merge_next == element)
		array->merge_next = element->newer;
	*(element->older ? &element->older->newer : &array->oldest) = element->newer;
	*(element->newer ? &element->newer->older : &array->newest) = element->older;
	tc_hash_remove(&array->table, &element->link);
	array->removals++;
}

void tc_array_remove(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element)
{
	tc_array_unlink(array, element);
	if (array->shard)
		tc_cells_unhash(lane, array, element);
	tc_element_free(lane, array, element);
}

void tc_array_link(struct tc_variable *array, struct tc_element *element)
{
	element->older = array->newest;
	element->newer = NULL;
	*(array->newest ? &array->newest->newer : &array->oldest) = element;
	array->newest = element;
	tc_hash_add(&array->table, &element->link);
}

struct tc_element *tc_array_insert(struct tc_lane *lane, struct tc_variable *array,
				   struct tc_key key)
{
	struct tc_element *element = NULL;

	tc_charge(lane, ADD_COST);
	if (tc_hash_make_room(&lane->context, &array->table))
		element = tc_pool_alloc(&lane->context, element_size(key.count));
	if (!element) {
		tc_raise_no_memory(&lane->context);
		return NULL;
	}

	*element = (struct tc_element){ .link = { .hash = key.hash, .key_words = key.count } };
	for (u32 i = 0; i < key.count; i++)
		element->key[i] = key.words[i];
	if (array->has_stack_keys)
		for_each_stack_key(array, element, tc_stack_get);
	tc_array_link(array, element);
	return element;
}

void tc_raise_array_full(struct tc_lane *lane, const struct tc_variable *array)
{
	tc_raise(&lane->context, "array '%s' is full: its size limit is %u", array->name,
		 array->capacity);
}

struct tc_element *tc_array_add(struct tc_lane *lane, struct tc_variable *array, struct tc_key key)
{
	if (unlikely(array->lower))
		return tc_overlay_add(lane, array, key);
	if (array->table.count >= array->capacity) {
		if (!array->wraps) {
			tc_raise_array_full(lane, array);
			return NULL;
		}
		tc_array_remove(lane, array, array->oldest);
	}
	return tc_array_insert(lane, array, key);
}

static __always_inline struct tc_element *find_to_read(const struct tc_variable *array,
						       struct tc_key key)
{
	struct tc_element *element = tc_array_find(array, key);

	return element || likely(!array->lower) ? element : tc_overlay_find_lower(array, key);
}

static __always_inline struct tc_element *find_or_add(struct tc_lane *lane,
						      struct tc_variable *array)
{
	struct tc_key key = tc_key_pack(lane, array);
	struct tc_element *element = tc_array_find(array, key);

	return likely(element) ? element : tc_array_add(lane, array, key);
}

union tc_value tc_element_value(const struct tc_variable *array, const struct tc_element *element)
{
	union tc_value value = { .number = element ? element->value.number : 0 };

	if (!value.number && array->global->type == 's')
		value.string = empty_string;
	return value;
}

s64 tc_array_get(struct tc_lane *lane, struct tc_variable *array)
{
	return tc_element_value(array, find_to_read(array, tc_key_pack(lane, array))).number;
}

void tc_array_set(struct tc_lane *lane, struct tc_variable *array, s64 number)
{
	union tc_value value = { .number = number };
	struct tc_element *element;
	char *copy = NULL;

	/* First, so that a failure leaves no new element behind. */
	if (array->global->type == 's' && *value.string) {
		copy = tc_pool_alloc(&lane->context, tc_string_words(value.string) * sizeof(u64));
		if (!copy) {
			tc_raise_no_memory(&lane->context);
			return;
		}
		tc_string_put(copy, value.string);
	}
	element = find_or_add(lane, array);
	if (!element) {
		free_string(lane, copy);
		return;
	}

	element->written = ++array->clock;
	if (array->global->type == 'l') {
		element->value.number = number;
		element->link.is_increment = false;
	} else if (array->global->type == 'k') {
		tc_stack_assign(&element->value.stack, value.stack);
	} else {
		free_string(lane, element->value.string);
		element->value.string = copy;
	}
}

s64 tc_array_get_by_word(struct tc_lane *lane, struct tc_variable *array, u64 word)
{
	struct tc_key key = tc_key_of_words(array, &word, 1);

	return tc_element_value(array, find_to_read(array, key)).number;
}

static s64 increase(struct tc_variable *array, struct tc_element *element, s64 amount)
{
	element->written = ++array->clock;
	return element->value.number = (u64)element->value.number + amount;
}

noinline s64 tc_array_increase(struct tc_lane *lane, struct tc_variable *array, s64 amount)
{
	struct tc_element *element = find_or_add(lane, array);

	return likely(element) ? increase(array, element, amount) : 0;
}

s64 tc_array_increase_by_word(struct tc_lane *lane, struct tc_variable *array, s64 amount, u64 word)
{
	struct tc_element *element = tc_array_find(array, tc_key_of_words(array, &word, 1));

	if (likely(element))
		return increase(array, element, amount);
	lane->values[0].number = word;
	return tc_array_increase(lane, array, amount);
}

bool tc_element_matches(struct tc_lane *lane, const struct tc_variable *array,
			struct tc_element *element, u64 wild)
{
	u64 *at = element->key;

	if (wild == all_keys(array))
		return true;
	tc_charge(lane, 20 * element->link.key_words);
	for (u32 i = 0; i < array->key_count; at = tc_key_skip(at, array->keys[i++])) {
		if (wild >> i & 1)
			continue;
		if (array->keys[i] == 's' ? tc_string_compare(lane->values[i].string, (char *)at) :
					    lane->values[i].number != (s64)*at)
			return false;
	}
	return true;
}

s64 tc_array_has(struct tc_lane *lane, struct tc_variable *array, u64 wild)
{
	if (!wild)
		return !!find_to_read(array, tc_key_pack(lane, array));
	for (struct tc_element *element = array->oldest; element && tc_spend(lane, VISIT_COST);
	     element = element->newer)
		if (tc_element_matches(lane, array, element, wild))
			return true;
	return false;
}

static void delete_all(struct tc_lane *lane, struct tc_variable *array)
{
	u64 parts = array->shard ? tc_present_lanes(lane->context.program) : 1;

	if (array->table.count * parts > MOST_REMOVED_AT_ONCE ||
	    array->table.buckets > MOST_BUCKETS_KEPT)
		tc_array_discard(lane, array);
	while (array->oldest)
		tc_array_remove(lane, array, array->oldest);
	if (array->lower)
		tc_overlay_delete_all(lane, array);
}

static void delete_one(struct tc_lane *lane, struct tc_variable *array)
{
	struct tc_key key = tc_key_pack(lane, array);
	struct tc_element *element;

	if (unlikely(array->lower)) {
		tc_overlay_delete(lane, array, key);
		return;
	}
	element = tc_array_find(array, key);
	if (element)
		tc_array_remove(lane, array, element);
}

static void delete_slice(struct tc_lane *lane, struct tc_variable *array, u64 wild)
{
	struct tc_element *element, *newer;

	for (element = array->oldest; element && tc_spend(lane, VISIT_COST); element = newer) {
		newer = element->newer;
		if (tc_element_matches(lane, array, element, wild))
			tc_array_remove(lane, array, element);
	}
}

void tc_array_delete(struct tc_lane *lane, struct tc_variable *array, u64 wild)
{
	if (!wild)
		delete_one(lane, array);
	else if (wild == all_keys(array))
		delete_all(lane, array);
	else
		delete_slice(lane, array, wild);
}
