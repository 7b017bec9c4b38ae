// SPDX-License-Identifier: GPL-2.0-or-later
/* Replacing pending stacks in globals by resolved ones, and merging elements that become equal. */
#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/globals/lock.h"
#include "runtime/globals/stack_merge.h"
#include "runtime/stack/stack.h"

#define WORK_AT_ONCE 32768
#define ELEMENT_COST 100

/* Returns whether any key has changed. */
static bool replace_keys(const struct tc_variable *array, struct tc_element *element)
{
	u64 *at = element->key;
	bool changed = false;

	for (const char *type = array->keys; *type; at = tc_key_skip(at, *type++)) {
		union tc_value key = tc_key_value(at, *type);

		if (*type != 'k' || tc_stack_current(key.stack) == key.stack)
			continue;
		tc_stack_assign(&key.stack, key.stack);
		*at = key.number;
		changed = true;
	}
	return changed;
}

/* What is left in `from` is freed with it. */
static void merge_values(struct tc_lane *lane, struct tc_variable *array, struct tc_element *to,
			 struct tc_element *from)
{
	union tc_stored older = to->value;

	if (array->global->type == 'a') {
		tc_cells_move(lane, array, to, array, from);
	} else if (array->global->flags & TC_GLOBAL_COUNTER) {
		to->value.number = (u64)to->value.number + from->value.number;
	} else if (from->written > to->written) {
		to->value = from->value;
		to->written = from->written;
		from->value = older;
	}
}

static void update_element(struct tc_lane *lane, struct tc_variable *array,
			   struct tc_element *element)
{
	struct tc_element *existing;
	struct tc_key key;

	if (array->global->type == 'k')
		tc_stack_assign(&element->value.stack, element->value.stack);
	if (!replace_keys(array, element))
		return;

	key = tc_key_of_words(array, element->key, element->link.key_words);
	tc_hash_remove(&array->table, &element->link);
	existing = tc_array_find(array, key);
	element->link.hash = key.hash;
	tc_hash_add(&array->table, &element->link);

	if (existing) {
		merge_values(lane, array, existing, element);
		tc_array_remove(lane, array, element);
	} else if (array->global->type == 'a') {
		tc_cells_move(lane, array, element, array, element);
	}
}

/* Returns whether the variable is done. */
static bool update_some(struct tc_lane *lane, struct tc_variable *variable)
{
	if (!variable->key_count) {
		tc_stack_assign(&variable->value.stack, variable->value.stack);
		return true;
	}
	if (!variable->merge_begun) {
		variable->merge_next = variable->oldest;
		variable->merge_begun = true;
	}
	for (lane->fuel = WORK_AT_ONCE; lane->fuel > 0 && variable->merge_next;) {
		struct tc_element *element = variable->merge_next;

		variable->merge_next = element->newer;
		tc_charge(lane, ELEMENT_COST + 20 * element->link.key_words);
		update_element(lane, variable, element);
	}
	variable->merge_begun = variable->merge_next;
	return !variable->merge_begun;
}

int tc_program_merge_resolved_stacks(struct tc_context *context)
{
	struct tc_program *program = context->program;
	struct tc_lane *lane = tc_lane_of(context);

	for (; program->merging < program->variable_count; program->merging++) {
		struct tc_variable *variable = &program->variables[program->merging];
		struct tc_lock lock = tc_exclusive_lock(variable);
		bool is_overlaid;

		if (!tc_holds_stacks(variable))
			continue;
		if (!tc_lock(lane, &lock))
			return -EAGAIN;
		is_overlaid = variable->lower;
		if (!is_overlaid)
			program->merging += update_some(lane, variable);
		tc_unlock(lane, &lock);
		return is_overlaid ? -EBUSY : -EAGAIN;
	}
	program->merging = 0;
	return 0;
}
