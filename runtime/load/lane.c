// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/load/lane.h"

#include "runtime/builtins/regex.h"
#include "runtime/exec/spin.h"
#include "runtime/globals/aggregate.h"
#include "runtime/load/program.h"

#define MAX_LANE_MEMORY (128U << 20)
/* A report puts all of its aggregates' shards aside at once, with interrupts off. */
#define MAX_SHARDS 32768

#define COUNT(program, section) ((program)->image.counts[TC_SECTION_##section])

/* What follows a lane's frames. */
enum lane_buffer { KEY, SCRATCH, MESSAGE, TOKENS, SUBJECT, MATCHER, BUCKETS, LANE_END };

/* A gap before each lets a sanitizer see overruns, and the last keeps other lanes' lines apart. */
static void lay_out(const struct tc_program *program, size_t offsets[LANE_END + 1])
{
	size_t string = program->string_stride;
	size_t sizes[LANE_END] = {
		[SCRATCH] = string,
		[MESSAGE] = max_t(size_t, string, TC_MESSAGE_SIZE),
		[TOKENS] = string,
		[SUBJECT] = string,
	};

	for (u32 i = 0; i < COUNT(program, GLOBALS); i++) {
		const struct tc_variable *variable = &program->variables[i];

		sizes[KEY] = max_t(size_t, sizes[KEY], variable->key_count * string);
		sizes[BUCKETS] = max_t(size_t, sizes[BUCKETS], variable->buckets * sizeof(u64));
	}
	for (u32 i = 0; i < COUNT(program, REGEXES); i++)
		sizes[MATCHER] = max_t(size_t, sizes[MATCHER],
				       tc_matcher_size(program->image.regexes[i].step_count));

	offsets[0] = (size_t)program->frames_offset + program->frames_size + TC_CACHE_LINE;
	for (int i = 0; i < LANE_END; i++)
		offsets[i + 1] = offsets[i] + sizes[i] + TC_CACHE_LINE;
}

static void set_up(struct tc_program *program, char *memory, const size_t *offsets, u32 number)
{
	struct tc_lane *lane = (struct tc_lane *)memory;

	lane->context.program = program;
	lane->context.pool = &program->pool;
	lane->context.lane = number;
	lane->context.string_size = program->limits.max_string_length;
	lane->context.is_control = number == TC_CONTROL_LANE(program->lane_count);
	lane->context.may_sleep = lane->context.is_control;
	lane->key = (u64 *)(memory + offsets[KEY]);
	lane->scratch = memory + offsets[SCRATCH];
	lane->message = memory + offsets[MESSAGE];
	lane->tokens = memory + offsets[TOKENS];
	lane->subject = memory + offsets[SUBJECT];
	lane->matcher = memory + offsets[MATCHER];
	lane->buckets = (u64 *)(memory + offsets[BUCKETS]);
	lane->random = tc_clock_ns() ^ (u64)number << 48;
	for (int i = 0; i <= LANE_END; i++)
		tc_poison(memory + offsets[i] - TC_CACHE_LINE, TC_CACHE_LINE);

	/* In both layers. */
	for (u32 i = 0; i < 2 * program->variable_count; i++) {
		const struct tc_variable *variable = &program->variables[i];

		if (variable->shard && !variable->key_count)
			tc_shard_of(lane, variable)->stat = tc_empty_stat(variable);
	}
}

static bool has_too_many_shards(const struct tc_program *program)
{
	u64 aggregates = 0;

	for (u32 i = 0; i < COUNT(program, GLOBALS); i++)
		aggregates += program->variables[i].shard && program->variables[i].changes;
	return aggregates * program->present_count >= MAX_SHARDS;
}

int tc_program_add_lane(struct tc_program *program, u32 number, bool force)
{
	size_t offsets[LANE_END + 1];
	struct tc_lane *lane;

	might_sleep();
	lay_out(program, offsets);
	if (offsets[LANE_END] > MAX_LANE_MEMORY || (!force && has_too_many_shards(program)))
		return -E2BIG;
	lane = force ? tc_alloc(offsets[LANE_END]) : tc_program_alloc(program, offsets[LANE_END]);
	if (!lane)
		return force ? -ENOMEM : program->alloc_error;
	if (force)
		tc_quota_force(program->quota, tc_alloc_size(offsets[LANE_END]));
	set_up(program, (char *)lane, offsets, number);

	smp_store_release(&program->lanes[number], lane);
	program->present_lanes[program->present_count] = lane;
	smp_store_release(&program->present_count, program->present_count + 1);
	/* A handler that holds all lanes' locks now lacks this one's, so it must finish first. */
	smp_mb();
	while (tc_spin_is_locked(&program->lanes_lock))
		tc_yield();
	smp_mb();
	return 0;
}

int tc_lanes_init(struct tc_program *program)
{
	program->lanes =
		tc_program_alloc(program, sizeof(struct tc_lane *) * 2 * program->lane_count);
	if (!program->lanes)
		return program->alloc_error;
	program->present_lanes = program->lanes + program->lane_count;
	return tc_program_add_lane(program, tc_report_lane(program), false) ?:
		       tc_program_add_lane(program, TC_CONTROL_LANE(program->lane_count), false);
}

void tc_lanes_release(struct tc_program *program)
{
	for (u32 i = 0; i < program->present_count; i++)
		tc_free(program->present_lanes[i]);
	tc_free(program->lanes);
}

struct tc_context *tc_program_context(struct tc_program *program, u32 number)
{
	struct tc_lane *lane = smp_load_acquire(&program->lanes[number]);

	return lane ? &lane->context : NULL;
}
