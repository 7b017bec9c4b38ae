// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/garbage.h"

#include "runtime/exec/run.h"
#include "runtime/exec/spin.h"
#include "runtime/globals/array.h"

#define DISCARD_COST 40
#define WORK_PER_REAP 16384
#define FREE_COST 60

/* Written over the first segment of a table that has been detached. */
struct tc_garbage {
	struct tc_garbage *next;
	const struct tc_variable *array;
	struct tc_element *elements;
	struct tc_hash table;
};

static_assert(sizeof(struct tc_garbage) <= TC_HASH_SEGMENT_SIZE, "it fits a segment");

static void discard_table(struct tc_lane *lane, struct tc_hash *table,
			  const struct tc_variable *array, struct tc_element *elements)
{
	struct tc_program *program = lane->context.program;
	struct tc_garbage *garbage;

	tc_charge(lane, DISCARD_COST);
	if (!table->buckets) {
		tc_hash_shrink(&lane->context, table);
		return;
	}
	garbage = (struct tc_garbage *)table->segments[0];
	*garbage = (struct tc_garbage){ .array = array, .elements = elements, .table = *table };
	*table = (struct tc_hash){};
	/* The list is only ever taken whole, so nothing can leave and come back meanwhile. */
	do
		garbage->next = READ_ONCE(program->garbage);
	while (cmpxchg(&program->garbage, garbage->next, garbage) != garbage->next);
}

void tc_array_discard(struct tc_lane *lane, struct tc_variable *array)
{
	struct tc_program *program = lane->context.program;

	for (u32 i = 0; array->shard && i < tc_present_lanes(program); i++)
		discard_table(lane, &tc_shard_of(program->present_lanes[i], array)->cells, array,
			      NULL);
	discard_table(lane, &array->table, array, array->oldest);
	array->oldest = array->newest = array->merge_next = NULL;
	array->removals++;
	if (tc_has_garbage(program))
		tc_host_maintain_pool(&lane->context);
}

static void free_one(struct tc_lane *lane)
{
	struct tc_program *program = lane->context.program;
	struct tc_garbage *garbage = program->reaping;
	struct tc_element *element = garbage->elements;

	tc_charge(lane, FREE_COST);
	if (element) {
		garbage->elements = element->newer;
		tc_element_free(lane, garbage->array, element);
	} else if (garbage->table.buckets > TC_HASH_SEGMENT) {
		tc_hash_shrink(&lane->context, &garbage->table);
	} else {
		struct tc_hash table = garbage->table;

		WRITE_ONCE(program->reaping, garbage->next);
		tc_hash_shrink(&lane->context, &table);
	}
}

bool tc_reap(struct tc_context *context)
{
	struct tc_lane *lane = tc_lane_of(context);
	struct tc_program *program = context->program;
	s64 end = lane->fuel - WORK_PER_REAP;
	bool may_sleep = context->may_sleep;

	if (!tc_has_garbage(program) || !tc_spin_lock(context, &program->reap_lock))
		return false;
	context->may_sleep = false;
	if (!program->reaping)
		WRITE_ONCE(program->reaping, xchg(&program->garbage, NULL));
	while (program->reaping && lane->fuel > end)
		free_one(lane);
	context->may_sleep = may_sleep;
	tc_spin_unlock(&program->reap_lock);
	return true;
}
