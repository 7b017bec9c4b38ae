// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums and products are done unsigned, as they may wrap. */
#include "runtime/globals/aggregate.h"

#include "runtime/exec/run.h"
#include "runtime/globals/array.h"
#include "runtime/globals/histogram.h"
#include "runtime/globals/overlay.h"

#define PART_COST 45
#define EXTRACT_COST 60
#define CELL_COST 120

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

void tc_stat_reset(struct tc_lane *lane, const struct tc_variable *variable, struct tc_stat *stat)
{
	tc_charge(lane, PART_COST);
	tc_pool_free(&lane->context, stat->buckets, variable->buckets * sizeof(u64));
	*stat = tc_empty_stat(variable);
}

void tc_scalar_sample(struct tc_lane *lane, struct tc_variable *scalar, s64 value)
{
	struct tc_stat *stat = &tc_shard_of(lane, scalar)->stat;

	if (give_buckets(lane, scalar, stat))
		add_fully(scalar, stat, value);
}

void tc_scalar_reset(struct tc_lane *lane, struct tc_variable *scalar)
{
	const struct tc_program *program = lane->context.program;

	for (u32 i = 0; i < tc_present_lanes(program); i++)
		tc_stat_reset(lane, scalar, &tc_shard_of(program->present_lanes[i], scalar)->stat);
	scalar->overlay.is_opaque = true;
}

static void free_cell(struct tc_lane *lane, const struct tc_variable *array, struct tc_cell *cell)
{
	tc_charge(lane, CELL_COST);
	tc_stat_reset(lane, array, &cell->stat);
	tc_pool_free(&lane->context, cell, sizeof(*cell));
}

static struct tc_hash *table_of(struct tc_lane *lane, const struct tc_variable *array,
				const struct tc_cell *cell)
{
	return &tc_shard_of(lane->context.program->lanes[cell->lane], array)->cells;
}

static void attach_cell(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element,
			struct tc_cell *cell)
{
	cell->element = element;
	cell->sibling = element->value.cells;
	element->value.cells = cell;
	cell->link.hash = element->link.hash;
	if (cell->is_hashed)
		tc_hash_add(table_of(lane, array, cell), &cell->link);
}

/*
 * Other lanes may be sampling meanwhile. They follow only their own cells to keys, which do not
 * change, and come here for anything else.
 */
static bool join_element(struct tc_lane *lane, struct tc_variable *array, struct tc_key key,
			 struct tc_cell *cell)
{
	/* A lower layer is the report's alone, until it is being merged. */
	bool needs_lock = tc_has_lane_locks(array) && !lane->layer_offset;
	struct tc_element *element;

	if (needs_lock && !tc_spin_lock(&lane->context, &array->lock)) {
		tc_fail(lane, TC_FAILURE_TIMEOUT);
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

	if (array->lower && tc_overlay_writes_through(array)) {
		tc_array_sample(lane, array->lower, value);
		return;
	}
	tc_charge(lane, 3 * CELL_COST);
	if (!tc_hash_make_room(&lane->context, &tc_shard_of(lane, array)->cells)) {
		tc_raise_no_memory(&lane->context);
		return;
	}
	cell = tc_pool_take(&lane->context, sizeof(*cell));
	if (!cell)
		return;
	cell->lane = lane->context.lane;
	cell->is_hashed = true;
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
	struct tc_link *link = tc_hash_chain(&tc_shard_of(lane, array)->cells, key.hash);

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

void tc_cells_unhash(struct tc_lane *lane, struct tc_variable *array, struct tc_element *element)
{
	for (struct tc_cell *cell = element->value.cells; cell; cell = cell->sibling)
		if (cell->is_hashed)
			tc_hash_remove(table_of(lane, array, cell), &cell->link);
}

void tc_cells_free(struct tc_lane *lane, const struct tc_variable *array,
		   struct tc_element *element)
{
	struct tc_cell *cell;

	while ((cell = element->value.cells)) {
		element->value.cells = cell->sibling;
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

void tc_stat_move(struct tc_lane *lane, const struct tc_variable *variable, struct tc_stat *to,
		  struct tc_stat *from)
{
	struct tc_stat empty = *to;

	if (!to->count) {
		*to = *from;
		*from = empty;
	} else if (from->count) {
		tc_charge(lane, CELL_COST + 6 * variable->buckets);
		absorb(variable, to, from);
		tc_stat_reset(lane, variable, from);
	}
}

/* The cell of that lane, through its table. */
static struct tc_cell *find_cell(const struct tc_hash *table, const struct tc_element *element)
{
	for (struct tc_link *link = tc_hash_chain(table, element->link.hash); link;
	     link = link->next)
		if (container_of(link, struct tc_cell, link)->element == element)
			return container_of(link, struct tc_cell, link);
	return NULL;
}

void tc_cells_move(struct tc_lane *lane, struct tc_variable *to_array, struct tc_element *to,
		   struct tc_variable *from_array, struct tc_element *from)
{
	struct tc_cell *cell = from->value.cells, *sibling;

	tc_cells_unhash(lane, from_array, from);
	for (from->value.cells = NULL; cell; cell = sibling) {
		struct tc_hash *table = table_of(lane, to_array, cell);
		struct tc_cell *same_lane = find_cell(table, to);

		sibling = cell->sibling;
		tc_charge(lane, CELL_COST);
		if (same_lane) {
			tc_stat_move(lane, to_array, &same_lane->stat, &cell->stat);
			free_cell(lane, to_array, cell);
		} else {
			cell->is_hashed = tc_hash_make_room(&lane->context, table);
			attach_cell(lane, to_array, to, cell);
		}
	}
}

static const struct tc_cell *cells_of(const struct tc_element *element)
{
	return element ? element->value.cells : NULL;
}

struct tc_parts tc_parts_of(struct tc_lane *lane, const struct tc_variable *variable)
{
	struct tc_parts parts = { .lane = lane, .variable = variable };
	struct tc_key key;

	if (!variable->key_count) {
		parts.lanes_left = tc_present_lanes(lane->context.program);
		parts.lower = variable->overlay.is_opaque ? NULL : variable->lower;
		return parts;
	}
	key = tc_key_pack(lane, variable);
	parts.cell = cells_of(tc_array_find(variable, key));
	if (variable->lower)
		parts.lower_cell = cells_of(tc_overlay_find_lower(variable, key));
	return parts;
}

const struct tc_stat *tc_parts_next(struct tc_parts *parts)
{
	const struct tc_program *program = parts->lane->context.program;
	const struct tc_cell **cell = parts->cell ? &parts->cell : &parts->lower_cell;
	const struct tc_stat *stat;

	if (*cell) {
		tc_charge(parts->lane, PART_COST);
		stat = &(*cell)->stat;
		*cell = (*cell)->sibling;
		return stat;
	}
	while (parts->lanes_left || parts->lower) {
		if (!parts->lanes_left) {
			parts->lanes_left = tc_present_lanes(program);
			parts->variable = parts->lower;
			parts->lower = NULL;
		}
		tc_charge(parts->lane, PART_COST);
		stat = &tc_shard_of(program->present_lanes[--parts->lanes_left], parts->variable)
				->stat;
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

/* The parts' own spread and that of their means, with SystemTap's roundings. */
static s64 variance(struct tc_parts parts, const struct tc_stat *total)
{
	u32 shift = parts.variable->global->variance_shift;
	s64 mean = (s64)((u64)total->sum << shift) / total->count;
	const struct tc_stat *stat;
	u64 squares = 0;

	if (total->count < 2)
		return 0;
	while ((stat = tc_parts_next(&parts))) {
		bool is_whole_element = parts.variable->key_count && stat->count == total->count;
		u64 distance = is_whole_element ? 0 : (u64)stat->mean - mean;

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

	tc_charge(parts.lane, EXTRACT_COST);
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

s64 tc_element_extract(struct tc_lane *lane, const struct tc_variable *array,
		       const struct tc_element *element, enum tc_extractor which)
{
	return extract(tc_parts_of_element(lane, array, element), which);
}

s64 tc_extract(struct tc_lane *lane, struct tc_variable *variable, u64 which)
{
	static const char *const names[] = { "count", "sum", "min", "max", "avg", "variance" };
	struct tc_parts parts = tc_parts_of(lane, variable);

	if (which > TC_EXTRACT_SUM && tc_parts_refuse_empty(lane, parts, names[which]))
		return 0;
	return extract(parts, which);
}
