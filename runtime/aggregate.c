// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums and products are done unsigned, as they may wrap. */
#include "runtime/aggregate.h"

#include "runtime/array.h"
#include "runtime/histogram.h"
#include "runtime/lock.h"
#include "runtime/pool.h"
#include "runtime/spin.h"

s64 tc_divide(s64 dividend, s64 divisor)
{
	return divisor == -1 ? (s64)(-(u64)dividend) : dividend / divisor;
}

s64 tc_modulo(s64 dividend, s64 divisor)
{
	return divisor == -1 ? 0 : dividend % divisor;
}

static inline void add_to_counter(struct tc_stat *stat, s64 value)
{
	stat->count++;
	stat->sum = (u64)stat->sum + value;
}

static inline void add_plainly(struct tc_stat *stat, s64 value)
{
	add_to_counter(stat, value);
	if (unlikely(value < stat->min))
		stat->min = value;
	if (unlikely(value > stat->max))
		stat->max = value;
}

static noinline void add_fully(const struct tc_variable *variable, struct tc_stat *stat, s64 value)
{
	add_plainly(stat, value);
	if (variable->buckets)
		stat->buckets[tc_bucket_of(variable, value)]++;
	if (variable->global->flags & TC_GLOBAL_VARIANCE) {
		u64 scaled = (u64)value << variable->global->variance_shift;
		s64 delta = scaled - stat->mean;

		stat->mean = (u64)stat->mean + delta / stat->count;
		stat->squares = stat->squares + delta * (scaled - stat->mean);
	}
}

static bool give_buckets(struct tc_lane *lane, const struct tc_variable *variable,
			 struct tc_stat *stat)
{
	if (variable->buckets && !stat->buckets)
		stat->buckets = tc_pool_take(&lane->context, variable->buckets * sizeof(u64));
	return !variable->buckets || stat->buckets;
}

static void reset(struct tc_lane *lane, const struct tc_variable *variable, struct tc_stat *stat)
{
	tc_pool_free(&lane->context, stat->buckets, variable->buckets * sizeof(u64));
	*stat = tc_empty_stat(variable);
}

void tc_scalar_sample(struct tc_lane *lane, struct tc_variable *scalar, s64 value)
{
	struct tc_stat *stat = &tc_share_of(lane, scalar)->stat;

	if (give_buckets(lane, scalar, stat))
		add_fully(scalar, stat, value);
}

void tc_scalar_reset(struct tc_lane *lane, struct tc_variable *scalar)
{
	const struct tc_program *program = lane->context.program;

	for (u32 i = 0; i < program->lane_count; i++)
		reset(lane, scalar, &tc_share_of(program->lanes[i], scalar)->stat);
}

static void free_cell(struct tc_lane *lane, const struct tc_variable *array, struct tc_cell *cell)
{
	reset(lane, array, &cell->stat);
	tc_pool_free(&lane->context, cell, sizeof(*cell));
}

static struct tc_hash *table_of(struct tc_lane *lane, const struct tc_variable *array,
				const struct tc_cell *cell)
{
	return &tc_share_of(lane->context.program->lanes[cell->lane], array)->cells;
}

static void attach_cell(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element,
			struct tc_cell *cell)
{
	cell->element = element;
	cell->sibling = element->value.cells;
	element->value.cells = cell;
	cell->link.hash = element->link.hash;
	tc_hash_add(table_of(lane, array, cell), &cell->link);
}

/*
 * Other lanes may be sampling meanwhile. They follow only their own cells to keys, which do not
 * change, and come here for anything else.
 */
static bool join_element(struct tc_lane *lane, struct tc_variable *array, struct tc_key key,
			 struct tc_cell *cell)
{
	bool needs_lock = tc_has_lane_locks(array);
	struct tc_element *element;

	if (needs_lock && !tc_spin_lock(&array->lock)) {
		tc_raise(&lane->context, "timed out waiting to add to array '%s'", array->name);
		return false;
	}
	element = tc_array_find(array, key);
	if (!element)
		element = tc_array_add(lane, array, key);
	if (element)
		attach_cell(lane, array, element, cell);
	if (needs_lock)
		tc_spin_unlock(&array->lock);
	return element;
}

static noinline void sample_in_new_cell(struct tc_lane *lane, struct tc_variable *array, s64 value)
{
	struct tc_cell *cell;

	if (!tc_hash_make_room(&lane->context, &tc_share_of(lane, array)->cells))
		return;
	cell = tc_pool_take(&lane->context, sizeof(*cell));
	if (!cell)
		return;
	cell->lane = lane->context.lane;
	cell->stat = tc_empty_stat(array);
	if (give_buckets(lane, array, &cell->stat) &&
	    join_element(lane, array, tc_key_pack(lane, array), cell))
		add_fully(array, &cell->stat, value);
	else
		free_cell(lane, array, cell);
}

/* Returns false if this lane has not sampled the key yet. */
static __always_inline bool sample_in_cell(struct tc_lane *lane, struct tc_variable *array,
					   struct tc_key key, s64 value)
{
	struct tc_link *link = tc_hash_chain(&tc_share_of(lane, array)->cells, key.hash);

	for (; link; link = link->next) {
		struct tc_cell *cell = container_of(link, struct tc_cell, link);

		if (unlikely(link->hash != key.hash || !tc_key_is_of(key, cell->element)))
			continue;
		if (likely(array->is_counter))
			add_to_counter(&cell->stat, value);
		else if (array->is_plain_stat)
			add_plainly(&cell->stat, value);
		else
			add_fully(array, &cell->stat, value);
		return true;
	}
	return false;
}

void tc_array_sample(struct tc_lane *lane, struct tc_variable *array, s64 value)
{
	if (!sample_in_cell(lane, array, tc_key_pack(lane, array), value))
		sample_in_new_cell(lane, array, value);
}

void tc_array_sample_by_word(struct tc_lane *lane, struct tc_variable *array, s64 value, u64 word)
{
	if (sample_in_cell(lane, array, tc_key_of_words(array, &word, 1), value))
		return;
	lane->values[0].number = word;
	sample_in_new_cell(lane, array, value);
}

void tc_cells_free(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element)
{
	struct tc_cell *cell;

	while ((cell = element->value.cells)) {
		element->value.cells = cell->sibling;
		tc_hash_remove(table_of(lane, array, cell), &cell->link);
		free_cell(lane, array, cell);
	}
}

/* The variance is combined by the formula of Chan, Golub and LeVeque. */
static void absorb(const struct tc_variable *variable, struct tc_stat *to,
		   const struct tc_stat *from)
{
	s64 count = to->count + from->count;
	u64 delta = (u64)from->mean - to->mean;
	s64 step = (s64)(delta * from->count) / count;

	to->squares = (u64)to->squares + from->squares + delta * step * to->count;
	to->mean = (u64)to->mean + step;
	to->count = count;
	to->sum = (u64)to->sum + from->sum;
	to->min = min_t(s64, to->min, from->min);
	to->max = max_t(s64, to->max, from->max);
	for (u32 i = 0; i < variable->buckets; i++)
		to->buckets[i] += from->buckets[i];
}

void tc_cells_move(struct tc_lane *lane, struct tc_variable *array, struct tc_element *to,
		   struct tc_element *from)
{
	struct tc_cell *cell = from->value.cells, *sibling, *same_lane;

	for (from->value.cells = NULL; cell; cell = sibling) {
		sibling = cell->sibling;
		tc_hash_remove(table_of(lane, array, cell), &cell->link);

		same_lane = to->value.cells;
		while (same_lane && same_lane->lane != cell->lane)
			same_lane = same_lane->sibling;
		if (same_lane) {
			absorb(array, &same_lane->stat, &cell->stat);
			free_cell(lane, array, cell);
		} else {
			attach_cell(lane, array, to, cell);
		}
	}
}

struct tc_parts tc_parts_of(struct tc_lane *lane, const struct tc_variable *variable)
{
	struct tc_parts parts = { .program = lane->context.program, .variable = variable };
	const struct tc_element *element;

	if (!variable->key_count) {
		parts.lanes_left = parts.program->lane_count;
		return parts;
	}
	element = tc_array_lookup(lane, variable);
	parts.cell = element ? element->value.cells : NULL;
	return parts;
}

const struct tc_stat *tc_parts_next(struct tc_parts *parts)
{
	const struct tc_stat *stat;

	if (parts->cell) {
		stat = &parts->cell->stat;
		parts->cell = parts->cell->sibling;
		return stat;
	}
	while (parts->lanes_left) {
		struct tc_lane *lane = parts->program->lanes[--parts->lanes_left];

		stat = &tc_share_of(lane, parts->variable)->stat;
		if (stat->count)
			return stat;
	}
	return NULL;
}

bool tc_parts_refuse_empty(struct tc_lane *lane, struct tc_parts parts, const char *extractor)
{
	if (tc_parts_next(&parts))
		return false;
	tc_raise(&lane->context, "@%s of the empty aggregate '%s'", extractor,
		 parts.variable->name);
	return true;
}

/* The parts' own spread and that of their means, with the roundings of stap(1)'s examples. */
static s64 variance(struct tc_parts parts, const struct tc_stat *total)
{
	u32 shift = parts.variable->global->variance_shift;
	s64 mean = (s64)((u64)total->sum << shift) / total->count;
	const struct tc_stat *stat;
	u64 squares = 0;

	if (total->count < 2)
		return 0;
	while ((stat = tc_parts_next(&parts))) {
		u64 distance = (u64)stat->mean - mean;

		squares += stat->count * distance * distance;
		if (stat->count > 1)
			squares += stat->squares / (stat->count - 1) * (stat->count - 1);
	}
	return 2 * shift < 64 ? (s64)squares / (total->count - 1) >> 2 * shift : 0;
}

/* Only the count and the sum may be taken of no samples. */
static s64 extract(struct tc_parts parts, enum tc_extractor which)
{
	struct tc_stat total = { .min = S64_MAX, .max = S64_MIN };
	struct tc_parts rest = parts;
	const struct tc_stat *stat;

	while ((stat = tc_parts_next(&rest))) {
		total.count += stat->count;
		total.sum = (u64)total.sum + stat->sum;
		total.min = min_t(s64, total.min, stat->min);
		total.max = max_t(s64, total.max, stat->max);
	}
	switch (which) {
	case TC_EXTRACT_COUNT:
		return total.count;
	case TC_EXTRACT_SUM:
		return total.sum;
	case TC_EXTRACT_MIN:
		return total.min;
	case TC_EXTRACT_MAX:
		return total.max;
	case TC_EXTRACT_AVG:
		return total.count ? total.sum / total.count : 0;
	default:
		return total.count ? variance(parts, &total) : 0;
	}
}

s64 tc_element_extract(const struct tc_variable *array, const struct tc_element *element,
		       enum tc_extractor which)
{
	return extract((struct tc_parts){ .variable = array, .cell = element->value.cells }, which);
}

s64 tc_extract(struct tc_lane *lane, struct tc_variable *variable, u64 which)
{
	static const char *const names[] = { "count", "sum", "min", "max", "avg", "variance" };
	struct tc_parts parts = tc_parts_of(lane, variable);

	if (which > TC_EXTRACT_SUM && tc_parts_refuse_empty(lane, parts, names[which]))
		return 0;
	return extract(parts, which);
}
