// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/array.h"

#include "runtime/aggregate.h"
#include "runtime/pool.h"
#include "runtime/run.h"
#include "runtime/stack/stack.h"

static const char empty_string[8] __attribute__((aligned(8)));

void tc_stack_assign(struct tc_stack **place, struct tc_stack *stack)
{
	struct tc_stack *old = *place;

	stack = tc_stack_current(stack);
	tc_stack_get(stack);
	*place = stack;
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
	if (string)
		tc_pool_free(&lane->context, string, tc_string_words(string) * sizeof(u64));
}

void tc_array_remove(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element)
{
	if (array->global->type == 's')
		free_string(lane, element->value.string);
	else if (array->global->type == 'k')
		tc_stack_put(element->value.stack);
	else if (array->global->type == 'a')
		tc_cells_free(lane, array, element);
	if (array->has_stack_keys)
		for_each_stack_key(array, element, tc_stack_put);

	if (array->merge_next == element)
		array->merge_next = element->newer;
	if (array->dump_next == element)
		array->dump_next = element->older;
	*(element->older ? &element->older->newer : &array->oldest) = element->newer;
	*(element->newer ? &element->newer->older : &array->newest) = element->older;
	tc_hash_remove(&array->table, &element->link);
	array->removals++;
	tc_pool_free(&lane->context, element, element_size(element->link.key_words));
}

struct tc_element *tc_array_add(struct tc_lane *lane, struct tc_variable *array, struct tc_key key)
{
	struct tc_element *element;

	if (array->table.count == array->capacity) {
		if (!array->wraps) {
			tc_raise(&lane->context, "array '%s' is full: its size limit is %u",
				 array->name, array->capacity);
			return NULL;
		}
		tc_array_remove(lane, array, array->oldest);
	}
	if (!tc_hash_make_room(&lane->context, &array->table))
		return NULL;
	element = tc_pool_alloc(&lane->context, element_size(key.count));
	if (!element) {
		tc_raise_no_memory(&lane->context);
		return NULL;
	}

	*element = (struct tc_element){
		.link = { .hash = key.hash, .key_words = key.count },
		.older = array->newest,
	};
	for (u32 i = 0; i < key.count; i++)
		element->key[i] = key.words[i];
	if (array->has_stack_keys)
		for_each_stack_key(array, element, tc_stack_get);

	*(array->newest ? &array->newest->newer : &array->oldest) = element;
	array->newest = element;
	tc_hash_add(&array->table, &element->link);
	return element;
}

struct tc_element *tc_array_lookup(struct tc_lane *lane, const struct tc_variable *array)
{
	return tc_array_find(array, tc_key_pack(lane, array));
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
	return tc_element_value(array, tc_array_find(array, tc_key_pack(lane, array))).number;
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

	return tc_element_value(array, tc_array_find(array, key)).number;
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

bool tc_element_matches(const struct tc_lane *lane, const struct tc_variable *array,
			struct tc_element *element, u64 wild)
{
	u64 *at = element->key;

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
		return !!tc_array_lookup(lane, array);
	for (struct tc_element *element = array->oldest; element; element = element->newer) {
		if (tc_element_matches(lane, array, element, wild))
			return true;
		tc_step(lane);
	}
	return false;
}

void tc_array_delete(struct tc_lane *lane, struct tc_variable *array, u64 wild)
{
	struct tc_element *element, *newer;

	if (!wild) {
		element = tc_array_lookup(lane, array);
		if (element)
			tc_array_remove(lane, array, element);
		return;
	}
	for (element = array->oldest; element; element = newer) {
		newer = element->newer;
		if (tc_element_matches(lane, array, element, wild))
			tc_array_remove(lane, array, element);
		tc_step(lane);
	}
}
