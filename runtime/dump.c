// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/dump.h"

#include "runtime/aggregate.h"
#include "runtime/array.h"
#include "runtime/lock.h"
#include "runtime/stack/stack.h"

/* An entry costs one, and so does each lane's part of an aggregate and each 16 of its buckets. */
#define FIRST_STEP_BUDGET 8192
#define STEP_BUDGET 512
#define BUCKETS_PER_COST 16

#define USUAL_BUFFER_SIZE (512U << 10)

struct step {
	struct tc_lane *lane;
	struct tc_program *program;
	struct tc_dump *dump;
	u32 last_start; /* an entry of any size fits if it begins no later */
	s64 budget;
};

static u32 global_count(const struct tc_program *program)
{
	return program->image.counts[TC_SECTION_GLOBALS];
}

static u32 largest_entry(const struct tc_program *program)
{
	return sizeof(struct tc_dump_record) + (TC_MAX_KEYS + 1) * program->string_stride +
	       sizeof(struct tc_dump_stat) + TC_MAX_BUCKETS * sizeof(u64);
}

u32 tc_dump_buffer_size(const struct tc_program *program)
{
	return USUAL_BUFFER_SIZE + largest_entry(program) +
	       global_count(program) * sizeof(struct tc_dump_record);
}

static void *put_value(void *at, char type, union tc_value value)
{
	if (type == 's')
		return tc_string_put(at, value.string);
	if (type == 'k')
		value.stack = tc_stack_current(value.stack);
	*(tc_word *)at = value.number;
	return (tc_word *)at + 1;
}

static void trim_buckets(struct tc_dump_stat *to, u32 end)
{
	u32 first = 0;

	while (end && !to->buckets[end - 1])
		end--;
	while (first < end && !to->buckets[first])
		first++;
	memmove(to->buckets, to->buckets + first, (end - first) * sizeof(u64));
	to->first_bucket = first;
	to->bucket_count = end - first;
}

/* The element is NULL for a scalar. */
static void *put_stat(struct step *step, struct tc_dump_stat *to, struct tc_variable *variable,
		      const struct tc_element *element)
{
	struct tc_parts parts =
		element ? (struct tc_parts){ .variable = variable, .cell = element->value.cells } :
			  tc_parts_of(step->lane, variable);
	const struct tc_stat *stat;

	*to = (struct tc_dump_stat){ .min = S64_MAX, .max = S64_MIN };
	memset(to->buckets, 0, variable->buckets * sizeof(u64));
	while ((stat = tc_parts_next(&parts))) {
		to->count += stat->count;
		to->sum = (u64)to->sum + stat->sum;
		to->min = min_t(s64, to->min, stat->min);
		to->max = max_t(s64, to->max, stat->max);
		for (u32 i = 0; i < variable->buckets; i++)
			to->buckets[i] += stat->buckets[i];
		step->budget -= 1 + variable->buckets / BUCKETS_PER_COST;
	}
	if (to->count && variable->global->flags & TC_GLOBAL_VARIANCE)
		to->variance = element ?
				       tc_element_extract(variable, element, TC_EXTRACT_VARIANCE) :
				       tc_extract(step->lane, variable, TC_EXTRACT_VARIANCE);
	trim_buckets(to, variable->buckets);
	return to->buckets + to->bucket_count;
}

static void end_record(struct tc_dump *dump, enum tc_dump_type type, u32 global, const void *end)
{
	struct tc_dump_record *record = (struct tc_dump_record *)(dump->buffer + dump->size);

	*record = (struct tc_dump_record){ (const char *)end - (char *)record, type, global };
	dump->size += record->size;
}

static void *begin_record(const struct tc_dump *dump)
{
	return dump->buffer + dump->size + sizeof(struct tc_dump_record);
}

static void put_entry(struct step *step, u32 global, struct tc_element *element)
{
	struct tc_variable *variable = &step->program->variables[global];
	char type = variable->global->type;
	void *at = begin_record(step->dump);

	if (element) {
		u64 *key = element->key;

		for (const char *keys = variable->keys; *keys; key = tc_key_skip(key, *keys++))
			at = put_value(at, *keys, tc_key_value(key, *keys));
	}
	if (type == 'a')
		at = put_stat(step, at, variable, element);
	else if (element)
		at = put_value(at, type, tc_element_value(variable, element));
	else
		at = put_value(at, type, (union tc_value){ .number = variable->value.number });
	end_record(step->dump, TC_DUMP_ENTRY, global, at);
	step->budget--;
}

static bool can_go_on(const struct step *step)
{
	return step->budget > 0 && step->dump->size <= step->last_start;
}

/* Under the global's lock. Returns whether it is done. */
static bool copy_some(struct step *step, u32 global)
{
	struct tc_variable *variable = &step->program->variables[global];

	if (!variable->key_count) {
		if (!can_go_on(step))
			return false;
		put_entry(step, global, NULL);
	}
	for (; variable->dump_next; variable->dump_next = variable->dump_next->older) {
		if (!can_go_on(step))
			return false;
		put_entry(step, global, variable->dump_next);
	}
	step->dump->left.words[global / 64] &= ~(1ULL << global % 64);
	return true;
}

static struct tc_lock lock_of(const struct step *step, u32 global)
{
	struct tc_variable *variable = &step->program->variables[global];

	return (struct tc_lock){ variable,
				 tc_has_lane_locks(variable) ? TC_LOCK_ALL_LANES : TC_LOCK_READ };
}

static void unlock_set(struct step *step, const struct tc_global_set *set, u32 end)
{
	for (u32 i = 0; i < end; i++) {
		struct tc_lock lock = lock_of(step, i);

		if (tc_global_set_has(set, i))
			tc_unlock(step->lane, &lock);
	}
}

/* In the handlers' own order. */
static bool lock_set(struct step *step, const struct tc_global_set *set)
{
	for (u32 i = 0; i < global_count(step->program); i++) {
		struct tc_lock lock = lock_of(step, i);

		if (tc_global_set_has(set, i) && !tc_lock(step->lane, &lock)) {
			unlock_set(step, set, i);
			return false;
		}
	}
	return true;
}

static void copy_at_once(struct step *step, bool arrays)
{
	struct tc_dump *dump = step->dump;

	for (u32 i = 0; i < global_count(step->program); i++) {
		struct tc_variable *variable = &step->program->variables[i];

		if (!tc_global_set_has(&dump->left, i) || !variable->key_count == arrays)
			continue;
		variable->dump_next = variable->newest;
		if (variable->table.count <= step->budget && copy_some(step, i))
			end_record(dump, TC_DUMP_AT_ONCE, i, begin_record(dump));
	}
}

static int take_first_step(struct step *step)
{
	struct tc_global_set wanted = step->dump->left;

	if (!lock_set(step, &wanted))
		return -EBUSY;
	step->budget = FIRST_STEP_BUDGET;
	copy_at_once(step, false);
	copy_at_once(step, true);
	unlock_set(step, &wanted, global_count(step->program));
	step->dump->has_begun = true;
	return -EAGAIN;
}

int tc_dump_step(struct tc_context *context, struct tc_dump *dump)
{
	struct step step = { tc_lane_of(context), context->program, dump, USUAL_BUFFER_SIZE,
			     STEP_BUDGET };

	dump->size = 0;
	if (!dump->has_begun)
		return take_first_step(&step);

	for (u32 i = 0; i < global_count(step.program); i++) {
		struct tc_lock lock = lock_of(&step, i);

		if (!tc_global_set_has(&dump->left, i))
			continue;
		if (!tc_lock(step.lane, &lock))
			return -EBUSY;
		copy_some(&step, i);
		tc_unlock(step.lane, &lock);
		return -EAGAIN;
	}
	return 0;
}
