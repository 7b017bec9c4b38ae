// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/ranges.h"

#include <linux/mm.h>
#include <linux/slab.h>

struct ranges *ranges_alloc(u32 capacity, gfp_t gfp)
{
	struct ranges *ranges;

	capacity = min_t(u32, capacity, MAX_RANGES);
	ranges = kvmalloc(struct_size(ranges, items, capacity), gfp | __GFP_NOWARN);
	if (!ranges)
		return NULL;
	*ranges = (struct ranges){ .capacity = capacity };
	refcount_set(&ranges->references, 1);
	return ranges;
}

static bool continues(const struct code_range *last, const struct code_range *range)
{
	return last->end == range->start && last->place == range->place &&
	       last->kind == range->kind && last->bias == range->bias;
}

void ranges_append(struct ranges *ranges, const struct code_range *range)
{
	if (range->start >= range->end)
		return;
	if (ranges->count && continues(&ranges->items[ranges->count - 1], range)) {
		ranges->items[ranges->count - 1].end = range->end;
	} else if (ranges->count == ranges->capacity) {
		ranges->is_partial = true;
	} else {
		ranges->items[ranges->count++] = *range;
		if (range->place)
			place_get(range->place);
	}
}

static void append_clipped(struct ranges *ranges, const struct ranges *from, u64 start, u64 end)
{
	for (u32 i = 0; from && i < from->count; i++) {
		struct code_range part = from->items[i];

		part.start = max(part.start, start);
		part.end = min(part.end, end);
		ranges_append(ranges, &part);
	}
}

struct ranges *ranges_replace(const struct ranges *old, u64 start, u64 end,
			      const struct code_range *added, gfp_t gfp)
{
	/* One range may be split, and one added. */
	struct ranges *ranges = ranges_alloc((old ? old->count : 0) + 2, gfp);

	if (!ranges)
		return NULL;
	ranges->is_partial = old && old->is_partial;
	append_clipped(ranges, old, 0, start);
	if (added)
		ranges_append(ranges, added);
	append_clipped(ranges, old, end, U64_MAX);
	return ranges;
}

static void ranges_free(struct rcu_head *rcu)
{
	struct ranges *ranges = container_of(rcu, struct ranges, rcu);

	for (u32 i = 0; i < ranges->count; i++)
		if (ranges->items[i].place)
			place_put(ranges->items[i].place);
	kvfree(ranges);
}

void ranges_put(struct ranges *ranges)
{
	if (ranges && refcount_dec_and_test(&ranges->references))
		call_rcu(&ranges->rcu, ranges_free);
}

bool ranges_overlap(const struct ranges *ranges, u64 start, u64 end)
{
	const struct code_range *range = ranges_first_after(ranges, start);

	return range && range->start < end;
}

const struct code_range *ranges_find(const struct ranges *ranges, u64 address)
{
	const struct code_range *range = ranges_first_after(ranges, address);

	return range && range->start <= address ? range : NULL;
}

const struct code_range *ranges_find_below(const struct ranges *ranges, u64 address)
{
	const struct code_range *after = ranges_first_after(ranges, address);

	if (!ranges)
		return NULL;
	if (!after)
		after = ranges->items + ranges->count;
	return after > ranges->items ? after - 1 : NULL;
}

/* Narrows code to the part of its mapping that one segment of the file fills. */
static void apply_segment(struct tc_code *code, const struct binding *binding, u64 address)
{
	const struct tc_segment *segment = tc_segment_find(
		binding->segments, binding->segment_count, address - code->offset_bias);
	u64 before, after;

	if (!segment) {
		code->start = address;
		code->size = 1;
		code->table = NULL;
		return;
	}
	before = address - code->offset_bias - segment->start;
	after = min(segment->size - before, code->start + code->size - address);
	code->table_bias = address - before - segment->address;
	before = min(before, address - code->start);
	code->start = address - before;
	code->size = before + after;
}

bool ranges_locate(const struct ranges *ranges, u64 address, struct tc_code *ret)
{
	const struct code_range *range = ranges_find(ranges, address);
	const struct binding *binding;

	if (!range || range->kind > RANGE_UNTRACKED)
		return false;
	*ret = (struct tc_code){
		.start = range->start,
		.size = range->end - range->start,
		.offset_bias = range->bias,
		.table_bias = range->bias,
		.state = range->kind == RANGE_CODE ? TC_CODE_KNOWN : TC_CODE_UNAVAILABLE,
	};
	if (!range->place)
		return true;

	ret->place = range->place->id;
	binding = place_binding(range->place);
	if (!binding || !binding->object) {
		ret->state = binding ? TC_CODE_UNAVAILABLE : TC_CODE_PENDING;
		return true;
	}
	ret->table = object_table(binding->object, TC_TABLE_UNWIND);
	if (!place_is_kernel_code(range->place))
		apply_segment(ret, binding, address);
	return true;
}

struct tc_frame ranges_frame(const struct ranges *ranges, u64 pc, bool is_return,
			     enum tc_found_by found_by)
{
	const struct code_range *range = ranges_find(ranges, pc - is_return);
	struct tc_frame frame = { .pc = pc, .found_by = found_by, .is_return = is_return };

	if (range && range->place) {
		frame.place = range->place->id;
		frame.offset = pc - range->bias;
	}
	return frame;
}
