// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/hash.h"

#include "runtime/exec/run.h"

#define SEGMENT_COST 400
#define MAX_SEGMENTS (TC_POOL_MAX_ALLOC / sizeof(struct tc_link **))

static bool grow_directory(struct tc_context *context, struct tc_hash *table)
{
	u32 room = table->segment_room ? 2 * table->segment_room : 4;
	u32 old_size = table->segment_room * sizeof(*table->segments);
	struct tc_link ***segments;

	if (room > MAX_SEGMENTS)
		return false;
	segments = tc_pool_alloc(context, room * sizeof(*segments));
	if (!segments)
		return false;
	tc_charge(tc_lane_of(context), old_size / 4);
	if (old_size)
		memcpy(segments, table->segments, old_size);
	tc_pool_free(context, table->segments, old_size);
	table->segments = segments;
	table->segment_room = room;
	return true;
}

static bool add_segment(struct tc_context *context, struct tc_hash *table)
{
	u32 number = table->buckets / TC_HASH_SEGMENT;

	tc_charge(tc_lane_of(context), SEGMENT_COST);
	if (number == table->segment_room && !grow_directory(context, table))
		return false;
	table->segments[number] = tc_pool_alloc(context, TC_HASH_SEGMENT_SIZE);
	if (!table->segments[number])
		return false;
	memset(table->segments[number], 0, TC_HASH_SEGMENT_SIZE);
	return true;
}

/* Adds a bucket, and moves to it its share of the one that has stood in for it. */
static void split_bucket(struct tc_hash *table)
{
	u32 added = table->buckets;
	struct tc_link **from, **to, *link;

	if (added > table->mask)
		table->mask = 2 * table->mask + 1;
	from = tc_hash_bucket(table, added);
	table->buckets++;
	to = tc_hash_bucket(table, added);

	while ((link = *from)) {
		if ((link->hash & table->mask) != added) {
			from = &link->next;
			continue;
		}
		*from = link->next;
		link->next = *to;
		*to = link;
	}
}

bool tc_hash_make_room(struct tc_context *context, struct tc_hash *table)
{
	if (!table->buckets) {
		if (!add_segment(context, table))
			return false;
		table->buckets = TC_HASH_SEGMENT;
		table->mask = TC_HASH_SEGMENT - 1;
	}
	/* Without memory the chains just get longer. */
	if (table->count >= table->buckets &&
	    (table->buckets % TC_HASH_SEGMENT || add_segment(context, table)))
		split_bucket(table);
	return true;
}

void tc_hash_add(struct tc_hash *table, struct tc_link *link)
{
	struct tc_link **bucket = tc_hash_bucket(table, link->hash);

	link->next = *bucket;
	*bucket = link;
	table->count++;
}

void tc_hash_remove(struct tc_hash *table, struct tc_link *link)
{
	struct tc_link **at = tc_hash_bucket(table, link->hash);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	table->count--;
}

void tc_hash_shrink(struct tc_context *context, struct tc_hash *table)
{
	if (table->buckets) {
		u32 last = (table->buckets - 1) / TC_HASH_SEGMENT;

		tc_pool_free(context, table->segments[last], TC_HASH_SEGMENT_SIZE);
		table->buckets = last * TC_HASH_SEGMENT;
	}
	if (table->buckets)
		return;
	tc_pool_free(context, table->segments, table->segment_room * sizeof(*table->segments));
	*table = (struct tc_hash){};
}
