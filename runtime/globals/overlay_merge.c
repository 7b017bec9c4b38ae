// SPDX-License-Identifier: GPL-2.0-or-later
/* Splitting globals into layers, and merging those again. */
#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/globals/garbage.h"
#include "runtime/globals/overlay.h"
#include "runtime/stack/stack.h"

#define WORK_PER_STEP 32768
#define ELEMENT_COST 250
#define SHARE_COST 40

/* So that what handlers write during a report counts as later than what the report writes. */
#define CLOCK_LEAD (1ULL << 32)

static void swap_shards(struct tc_program *program, struct tc_variable *a, struct tc_variable *b)
{
	for (u32 i = 0; a->shard && i < tc_present_lanes(program); i++) {
		struct tc_lane *lane = program->present_lanes[i];
		struct tc_shard shard = *tc_shard_of(lane, a);

		*tc_shard_of(lane, a) = *tc_shard_of(lane, b);
		*tc_shard_of(lane, b) = shard;
	}
}

/* `to` has no elements and no tables, and `from` is left so. */
static void move_array(struct tc_program *program, struct tc_variable *to, struct tc_variable *from)
{
	to->table = from->table;
	to->oldest = from->oldest;
	to->newest = from->newest;
	to->merge_next = from->merge_next;
	to->merge_begun = from->merge_begun;
	to->removals = from->removals;
	from->table = (struct tc_hash){};
	from->oldest = from->newest = from->merge_next = NULL;
	from->merge_begun = false;
	swap_shards(program, to, from);
}

static void copy_scalar(struct tc_variable *to, const struct tc_variable *from)
{
	if (to->global->type == 's')
		tc_string_put(to->value.string, from->value.string);
	else if (to->global->type == 'k')
		tc_stack_assign(&to->value.stack, from->value.stack);
	else
		to->value = from->value;
}

static void split(struct tc_program *program, struct tc_variable *upper, bool is_readable)
{
	struct tc_variable *lower = upper + program->variable_count;

	upper->lower = lower;
	upper->overlay = (struct tc_overlay){ .whiteouts = lower + program->variable_count,
					      .count = is_readable ? upper->table.count : 0,
					      .is_readable = is_readable };
	if (upper->key_count) {
		move_array(program, lower, upper);
		lower->clock = upper->clock;
		upper->clock += CLOCK_LEAD;
	} else if (upper->shard) {
		swap_shards(program, lower, upper);
	} else {
		copy_scalar(lower, upper);
		if (upper->global->type == 'l' && !is_readable)
			upper->value.number = 0;
	}
}

void tc_overlay_begin(struct tc_lane *lane, const struct tc_lock_set *set)
{
	struct tc_program *program = lane->context.program;

	lockdep_assert(lane->context.lane == tc_report_lane(lane->context.program));
	for (const struct tc_use *use = set->uses; use < set->uses + set->use_count; use++)
		split(program, use->variable, !(use->access & (TC_ADDS | TC_WRITES)));
	lane->layer_offset = program->variable_count * sizeof(struct tc_variable);
	WRITE_ONCE(program->overlaid, set);
}

/* Each of these returns whether the variable is merged, and stops once the lane's fuel is spent. */

static bool merge_scalar(struct tc_variable *upper)
{
	struct tc_variable *lower = upper->lower;

	if (!upper->overlay.is_readable && !upper->overlay.is_opaque) {
		if (upper->global->type == 'l')
			upper->value.number = (u64)upper->value.number + lower->value.number;
		else
			copy_scalar(upper, lower);
	}
	if (upper->global->type == 'k')
		tc_stack_assign(&lower->value.stack, NULL);
	return true;
}

static bool merge_aggregate(struct tc_lane *lane, struct tc_variable *upper)
{
	struct tc_program *program = lane->context.program;
	u32 *merged = &upper->overlay.count;

	for (; *merged < tc_present_lanes(program) && lane->fuel > 0; ++*merged) {
		struct tc_lane *other = program->present_lanes[*merged];
		struct tc_stat *below = &tc_shard_of(other, upper->lower)->stat;

		tc_charge(lane, SHARE_COST);
		if (upper->overlay.is_opaque)
			tc_stat_reset(lane, upper, below);
		else
			tc_stat_move(lane, upper, &tc_shard_of(other, upper)->stat, below);
	}
	return *merged == tc_present_lanes(program);
}

static void apply_whiteout(struct tc_lane *lane, struct tc_variable *upper)
{
	struct tc_element *whiteout = upper->overlay.whiteouts->oldest;
	struct tc_element *below = tc_array_find(upper->lower, tc_key_of_element(whiteout));

	if (below)
		tc_array_remove(lane, upper->lower, below);
	tc_array_remove(lane, upper->overlay.whiteouts, whiteout);
}

/* What is left in `above` is freed with it. */
static void update_below(struct tc_lane *lane, struct tc_variable *upper, struct tc_element *below,
			 struct tc_element *above)
{
	union tc_stored older = below->value;

	below->written = above->written;
	if (upper->shard) {
		tc_cells_move(lane, upper->lower, below, upper, above);
	} else if (above->link.is_increment) {
		below->value.number = (u64)older.number + above->value.number;
	} else {
		below->value = above->value;
		above->value = older;
	}
}

static void move_down(struct tc_lane *lane, struct tc_variable *upper)
{
	struct tc_variable *lower = upper->lower;
	struct tc_element *above = upper->oldest;
	struct tc_element *below = tc_array_find(lower, tc_key_of_element(above));
	bool is_full = lower->table.count >= lower->capacity;

	tc_charge(lane, 4 * above->link.key_words);
	if (below) {
		update_below(lane, upper, below, above);
		tc_array_remove(lane, upper, above);
	} else if (is_full && !lower->wraps && !upper->overlay.is_readable) {
		/* The handler that added it could not know. */
		tc_raise_array_full(lane, upper);
		tc_array_remove(lane, upper, above);
	} else {
		if (is_full && lower->wraps)
			tc_array_remove(lane, lower, lower->oldest);
		tc_array_unlink(upper, above);
		tc_hash_make_room(&lane->context, &lower->table);
		tc_array_link(lower, above);
		if (upper->shard)
			tc_cells_move(lane, lower, above, upper, above);
	}
}

static bool merge_array(struct tc_lane *lane, struct tc_variable *upper)
{
	struct tc_variable *lower = upper->lower;
	struct tc_overlay *overlay = &upper->overlay;

	if (overlay->is_opaque)
		tc_array_discard(lane, lower);
	overlay->is_opaque = false;
	overlay->is_merging = true;
	/* Without a lower layer there is nothing to hide. */
	if (!lower->oldest)
		tc_array_discard(lane, overlay->whiteouts);

	for (; lane->fuel > 0; tc_charge(lane, ELEMENT_COST)) {
		if (overlay->whiteouts->oldest) {
			apply_whiteout(lane, upper);
		} else if (lower->oldest && upper->oldest) {
			move_down(lane, upper);
		} else if (upper->wraps && upper->table.count > upper->capacity) {
			tc_array_remove(lane, upper, upper->oldest);
		} else {
			tc_array_discard(lane, overlay->whiteouts);
			tc_array_discard(lane, lower->oldest ? upper : lower);
			if (lower->oldest)
				move_array(lane->context.program, upper, lower);
			return true;
		}
	}
	return false;
}

static bool merge_step(struct tc_lane *lane, struct tc_variable *upper)
{
	struct tc_lock lock = tc_exclusive_lock(upper);
	bool is_merged;

	lane->fuel = WORK_PER_STEP;
	if (!tc_lock(lane, &lock))
		return false;
	if (upper->key_count)
		is_merged = merge_array(lane, upper);
	else
		is_merged = upper->shard ? merge_aggregate(lane, upper) : merge_scalar(upper);
	if (is_merged)
		upper->lower = NULL;
	tc_unlock(lane, &lock);
	return is_merged;
}

void tc_overlay_end(struct tc_lane *lane)
{
	struct tc_context *context = &lane->context;
	const struct tc_lock_set *set = context->program->overlaid;

	lockdep_assert(lane->context.may_sleep);
	lane->layer_offset = 0;
	for (u32 i = 0; i < set->use_count; tc_pause(context)) {
		context->may_sleep = false;
		i += merge_step(lane, set->uses[i].variable);
		context->may_sleep = true;
	}
	smp_store_release(&context->program->overlaid, NULL);
}
