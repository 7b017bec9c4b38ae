// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/ranges.h"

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
	const struct code_range *item, *below;

	if (!ranges || !ranges->count)
		return NULL;
	item = ranges_item_after(ranges, address);
	if (ranges->height)
		below = ranges_find_below(item->child, address);
	else
		below = item->end <= address ? item : NULL;
	if (below || item == ranges->items)
		return below;
	return ranges->height ? ranges_find_below(item[-1].child, address) : item - 1;
}

const struct code_range *ranges_search(const struct ranges *ranges,
				       bool (*stops)(struct mapped_object *mapped, void *arg),
				       void *arg)
{
	const struct code_range *found = NULL;

	for (u32 i = 0; ranges && ranges->has_objects && i < ranges->count && !found; i++) {
		const struct code_range *item = &ranges->items[i];

		if (ranges->height)
			found = ranges_search(item->child, stops, arg);
		else if (item->mapped && stops(item->mapped, arg))
			found = item;
	}
	return found;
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

static enum tc_frame_kind frame_kind(const struct code_range *range)
{
	if (range->mapped)
		return mapped_object_is_kernel_code(range->mapped) ? TC_FRAME_KERNEL :
								     TC_FRAME_USER;
	return range->kind == RANGE_CODE ? TC_FRAME_GENERATED : TC_FRAME_UNKNOWN;
}

static u32 frame_id(const struct code_range *range)
{
	return range->mapped ? range->mapped->id : range->generation;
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
		.id = frame_id(range),
		.kind = frame_kind(range),
		.state = range->kind == RANGE_CODE ? TC_CODE_KNOWN : TC_CODE_UNAVAILABLE,
	};
	if (!range->mapped)
		return true;

	binding = mapped_object_binding(range->mapped);
	if (!binding || !binding->object) {
		ret->state = binding ? TC_CODE_UNAVAILABLE : TC_CODE_PENDING;
		return true;
	}
	ret->table = object_table(binding->object, TC_TABLE_UNWIND);
	if (ret->kind == TC_FRAME_USER)
		apply_segment(ret, binding, address);
	return true;
}

struct tc_frame ranges_frame(const struct ranges *ranges, u64 pc, bool is_return,
			     enum tc_found_by found_by)
{
	const struct code_range *range = ranges_find(ranges, pc - is_return);
	struct tc_frame frame = { .pc = pc, .found_by = found_by, .is_return = is_return };

	if (range) {
		frame.id = frame_id(range);
		frame.kind = frame_kind(range);
		frame.offset = pc - range->bias;
	}
	return frame;
}
