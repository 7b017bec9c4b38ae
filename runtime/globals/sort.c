// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/sort.h"

#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/stack/stack.h"

#define BLOCK_ENTRIES 126 /* which fills a block of the pool */
#define SMALLEST_BATCH 32

#define VISIT_COST 90
#define MERGE_COST 55

struct tc_entry_block {
	struct tc_entry_block *next;
	u64 used;
	struct tc_entry entries[BLOCK_ENTRIES];
};

/*
 * Candidates gather in a batch, which is now and then sorted and merged with the best so far. Once
 * there are enough of those, most elements are turned down by one comparison with the last.
 */
struct sorter {
	struct tc_lane *lane;
	struct tc_listing *listing; /* the best so far */
	const struct tc_variable *array;
	u32 column;
	char type; /* of the column */
	bool descending;
	bool caches_ranks;
	u64 limit, count, batch_count;
	struct tc_node *batch, **batch_end, *spare;
	union tc_value last_rank; /* once count has reached the limit */
};

static char column_type(const struct tc_variable *array, u32 column)
{
	if (column == TC_UNSORTED || column > TC_COLUMN_VALUE)
		return 'l';
	return column == TC_COLUMN_VALUE ? array->global->type :
					   array->keys[column - TC_COLUMN_KEY(0)];
}

union tc_value tc_column_value(struct tc_lane *lane, const struct tc_variable *array,
			       struct tc_element *element, u32 column)
{
	const char *type = array->keys;
	u64 *at = element->key;

	if (column == TC_COLUMN_VALUE)
		return tc_element_value(array, element);
	if (column > TC_COLUMN_VALUE)
		return (union tc_value){ .number = tc_element_extract(
						 lane, array, element,
						 column - TC_COLUMN_EXTRACT(0)) };
	for (; column > TC_COLUMN_KEY(0); column--)
		at = tc_key_skip(at, *type++);
	tc_charge(lane, 8 * (at - element->key));
	return tc_key_value(at, *type);
}

static union tc_value rank_of(const struct sorter *s, struct tc_node *node)
{
	struct tc_element *element = tc_listed_element(s->listing, node);

	if (s->caches_ranks)
		return (union tc_value){ .number = element->rank };
	return tc_column_value(s->lane, s->array, element, s->column);
}

static bool goes_before(const struct sorter *s, union tc_value a, union tc_value b)
{
	s64 order = (a.number > b.number) - (a.number < b.number);

	if (s->type == 's') {
		tc_charge(s->lane, 40 + 16 * tc_string_words(a.string));
		order = tc_string_compare(a.string, b.string);
	} else if (s->type == 'k') {
		tc_charge(s->lane, 40 + tc_stack_data_size(a.stack));
		order = tc_stack_order(a.stack, b.stack);
	}
	return s->descending ? order > 0 : order < 0;
}

/* The nodes of `earlier` win ties. */
static struct tc_node *merge(const struct sorter *s, struct tc_node *earlier, struct tc_node *later)
{
	struct tc_node *first, **tail = &first;
	union tc_value earlier_rank, later_rank;

	if (!earlier || !later)
		return earlier ? earlier : later;
	earlier_rank = rank_of(s, earlier);
	later_rank = rank_of(s, later);
	while (tc_spend(s->lane, MERGE_COST)) {
		bool takes_later = goes_before(s, later_rank, earlier_rank);
		struct tc_node *taken = takes_later ? later : earlier;

		*tail = taken;
		tail = &taken->next;
		if (!taken->next) {
			*tail = takes_later ? earlier : later;
			return first;
		}
		if (takes_later) {
			later = taken->next;
			later_rank = rank_of(s, later);
		} else {
			earlier = taken->next;
			earlier_rank = rank_of(s, earlier);
		}
	}
	return NULL;
}

/* Merge sort without recursion: runs[n] is empty, or 2^n sorted nodes. */
static struct tc_node *sort(const struct sorter *s, struct tc_node *list)
{
	struct tc_node *runs[33] = {}, *run;
	u32 n;

	while ((run = list) && tc_spend(s->lane, MERGE_COST)) {
		list = run->next;
		run->next = NULL;
		for (n = 0; runs[n]; runs[n++] = NULL)
			run = merge(s, runs[n], run);
		runs[n] = run;
	}
	for (n = 0; n < ARRAY_SIZE(runs) && !s->lane->failure; n++)
		list = merge(s, runs[n], list);
	return list;
}

/* The nodes beyond the limit are used again. */
static void cut_to_limit(struct sorter *s)
{
	struct tc_node *last = s->listing->first, *rest;

	for (u64 i = 1; i < s->limit && tc_spend(s->lane, 10); i++)
		last = last->next;
	while ((rest = last->next) && tc_spend(s->lane, 10)) {
		last->next = rest->next;
		rest->next = s->spare;
		s->spare = rest;
	}
	s->last_rank = rank_of(s, last);
	s->count = s->limit;
}

static void merge_batch(struct sorter *s)
{
	struct tc_node *batch;

	*s->batch_end = NULL;
	batch = s->column == TC_UNSORTED ? s->batch : sort(s, s->batch);
	if (!s->lane->failure)
		s->listing->first = merge(s, s->listing->first, batch);
	s->count += s->batch_count;
	s->batch_count = 0;
	s->batch_end = &s->batch;
	if (s->column != TC_UNSORTED && s->count >= s->limit && !s->lane->failure)
		cut_to_limit(s);
}

static struct tc_entry *new_entry(struct sorter *s)
{
	struct tc_entry_block *block = s->listing->blocks;
	struct tc_node *spare = s->spare;

	if (spare) {
		s->spare = spare->next;
		return container_of(spare, struct tc_entry, node);
	}
	if (!block || block->used == BLOCK_ENTRIES) {
		block = tc_pool_take(&s->lane->context, sizeof(*block));
		if (!block)
			return NULL;
		block->next = s->listing->blocks;
		s->listing->blocks = block;
	}
	return &block->entries[block->used++];
}

static bool is_candidate(const struct sorter *s, struct tc_element *element)
{
	bool must_beat_last = s->count == s->limit;
	union tc_value rank;

	if (!must_beat_last && !s->caches_ranks)
		return true;
	rank = tc_column_value(s->lane, s->array, element, s->column);
	if (s->caches_ranks)
		element->rank = rank.number;
	return !must_beat_last || goes_before(s, rank, s->last_rank);
}

static void add_to_batch(struct sorter *s, struct tc_element *element)
{
	struct tc_node *node = &element->listed;

	if (!s->listing->owner) {
		struct tc_entry *entry = new_entry(s);

		if (!entry)
			return;
		entry->element = element;
		node = &entry->node;
	}
	*s->batch_end = node;
	s->batch_end = &node->next;
	s->batch_count++;
}

u64 tc_listing_make(struct tc_lane *lane, struct tc_listing *listing, struct tc_variable *array,
		    u32 order, u64 wild, u64 limit)
{
	struct sorter s = { .lane = lane,
			    .listing = listing,
			    .array = array,
			    .column = order & (TC_DESCENDING - 1),
			    .descending = order & TC_DESCENDING,
			    .limit = limit,
			    .batch_end = &s.batch };
	u64 full_batch = max_t(u64, limit, SMALLEST_BATCH);

	/* Readers share the array's lock. */
	if (!cmpxchg(array->is_listed, 0, 1))
		listing->owner = array->is_listed;
	s.type = column_type(array, s.column);
	s.caches_ranks = listing->owner && s.column > TC_COLUMN_VALUE;

	for (struct tc_element *element = array->oldest;
	     element && !lane->failure && tc_spend(lane, VISIT_COST); element = element->newer) {
		if (!tc_element_matches(lane, array, element, wild) || !is_candidate(&s, element))
			continue;
		add_to_batch(&s, element);
		if (s.column == TC_UNSORTED && s.batch_count == limit)
			break;
		if (s.batch_count == full_batch)
			merge_batch(&s);
	}
	if (s.batch_count && !lane->failure)
		merge_batch(&s);
	return s.count;
}

void tc_listing_release(struct tc_lane *lane, struct tc_listing *listing)
{
	struct tc_entry_block *block;

	while ((block = listing->blocks)) {
		listing->blocks = block->next;
		tc_pool_free(&lane->context, block, sizeof(*block));
		tc_pause_if_due(lane);
	}
	if (listing->owner)
		smp_store_release(listing->owner, 0);
	*listing = (struct tc_listing){};
}
