// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/dump.h"

#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/globals/overlay.h"
#include "runtime/globals/report.h"
#include "runtime/stack/stack.h"

#define USUAL_BUFFER_SIZE (64U << 10)
#define ENTRY_COST 120
/* More would not be copied before handlers tire of waiting. */
#define MOST_ENTRIES_UNDER_LOCKS 1024
#define LOCK_TRIES 1000

struct copier {
	struct tc_lane *lane;
	struct tc_dump *dump;
	int err;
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
	return USUAL_BUFFER_SIZE + largest_entry(program);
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
static void *put_stat(struct tc_lane *lane, struct tc_dump_stat *to, struct tc_variable *variable,
		      const struct tc_element *element)
{
	struct tc_parts parts = element ? tc_parts_of_element(lane, variable, element) :
					  tc_parts_of(lane, variable);
	const struct tc_stat *stat;

	*to = (struct tc_dump_stat){ .min = S64_MAX, .max = S64_MIN };
	memset(to->buckets, 0, variable->buckets * sizeof(u64));
	while ((stat = tc_parts_next(&parts)) && tc_spend(lane, 20 + 10 * variable->buckets)) {
		to->count += stat->count;
		to->sum = (u64)to->sum + stat->sum;
		to->min = min_t(s64, to->min, stat->min);
		to->max = max_t(s64, to->max, stat->max);
		for (u32 i = 0; i < variable->buckets; i++)
			to->buckets[i] += stat->buckets[i];
	}
	if (to->count && variable->global->flags & TC_GLOBAL_VARIANCE)
		to->variance =
			element ? tc_element_extract(lane, variable, element, TC_EXTRACT_VARIANCE) :
				  tc_extract(lane, variable, TC_EXTRACT_VARIANCE);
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

static void flush(struct copier *copier)
{
	struct tc_context *context = &copier->lane->context;

	tc_host_preempt_enable(context);
	copier->err = copier->dump->flush(copier->dump);
	tc_host_preempt_disable(context);
	copier->dump->size = 0;
}

/* For an entry of any size. Returns false if the lane has failed. */
static bool make_room(struct copier *copier)
{
	struct tc_lane *lane = copier->lane;

	if (!lane->failure && copier->dump->size > USUAL_BUFFER_SIZE) {
		if (lane->can_suspend)
			tc_fail(lane, TC_FAILURE_SUSPEND);
		else
			flush(copier);
	}
	if (copier->err)
		tc_fail(lane, TC_FAILURE_ABORT);
	return !lane->failure && tc_spend(lane, ENTRY_COST);
}

static void put_entry(struct copier *copier, u32 global, struct tc_variable *variable,
		      struct tc_element *element)
{
	char type = variable->global->type;
	char *start = begin_record(copier->dump);
	void *at = start;

	if (element) {
		u64 *key = element->key;

		for (const char *keys = variable->keys; *keys; key = tc_key_skip(key, *keys++))
			at = put_value(at, *keys, tc_key_value(key, *keys));
	}
	if (type == 'a')
		at = put_stat(copier->lane, at, variable, element);
	else if (element)
		at = put_value(at, type, tc_element_value(variable, element));
	else
		at = put_value(at, type, (union tc_value){ .number = variable->value.number });
	end_record(copier->dump, TC_DUMP_ENTRY, global, at);
	tc_charge(copier->lane, 3 * ((char *)at - start));
}

static void copy_globals(struct copier *copier)
{
	struct tc_program *program = copier->lane->context.program;

	copier->dump->size = 0;
	for (u32 i = 0; i < global_count(program); i++) {
		struct tc_variable *variable = tc_layer_of(copier->lane, &program->variables[i]);

		if (!tc_global_set_has(&copier->dump->wanted, i))
			continue;
		if (!variable->key_count && make_room(copier))
			put_entry(copier, i, variable, NULL);
		for (struct tc_element *element = variable->newest; element && make_room(copier);
		     element = element->older)
			put_entry(copier, i, variable, element);
		if (!make_room(copier))
			return;
		end_record(copier->dump, TC_DUMP_AT_ONCE, i, begin_record(copier->dump));
	}
}

/* Returns about how many entries there are. */
static u64 choose_locks(struct tc_program *program, const struct tc_global_set *wanted)
{
	struct tc_lock_set *set = program->dump_locks;
	u64 entries = 0;
	u32 count = 0;

	for (u32 i = 0; i < global_count(program); i++) {
		struct tc_variable *variable = &program->variables[i];

		if (!tc_global_set_has(wanted, i))
			continue;
		entries += READ_ONCE(variable->table.count);
		if (variable->changes)
			set->uses[count++] = (struct tc_use){ variable, TC_SCANS };
	}
	WRITE_ONCE(set->use_count, count);
	tc_lock_set_finish(set, true);
	return entries;
}

int tc_dump(struct tc_context *context, struct tc_dump *dump)
{
	struct tc_lane *lane = tc_lane_of(context);
	const struct tc_lock_set *set = context->program->dump_locks;
	u64 entries = choose_locks(context->program, &dump->wanted);
	struct copier copier = { .lane = lane, .dump = dump };

	lockdep_assert(context->lane == tc_report_lane(context->program));
	for (u32 tries = 1; tc_report_begin(lane, set) != TC_RESULT_DONE; tries++) {
		if (tries == LOCK_TRIES)
			return -EBUSY;
		tc_pause(context);
	}
	tc_start_budget(lane, 0);
	if (entries > MOST_ENTRIES_UNDER_LOCKS)
		tc_fail(lane, TC_FAILURE_SUSPEND);
	copy_globals(&copier);
	tc_report_unlock(lane, set);

	if (lane->layer_offset) {
		context->may_sleep = true;
		copy_globals(&copier);
		if (lane->failure && !copier.err)
			copier.err = -ECANCELED;
		lane->failure = TC_FAILURE_NONE;
		tc_overlay_end(lane);
		context->may_sleep = false;
	}
	if (!copier.err)
		flush(&copier);
	return copier.err;
}
