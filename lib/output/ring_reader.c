// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/ring_reader.h"

/* An idle lane keeps a queue of at most this capacity. */
#define KEPT_CAPACITY (16U << 10)

void ring_reader_init(struct lane *lane, void *mapping, u32 lanes, u32 room, u32 number)
{
	struct tc_ring_shared *shared = (struct tc_ring_shared *)mapping + number;
	u64 tail = READ_ONCE(shared->tail);

	*lane = (struct lane){
		.shared = shared,
		.data = (const u8 *)mapping + tc_ring_data_offset(lanes, room, number),
		.room = room,
		.size = room,
		.tail = tail,
		.fetched = tail,
	};
}

void ring_reader_release(struct lane *lane)
{
	buffer_release(&lane->queue);
}

static void drop_consumed(struct lane *lane)
{
	size_t queued = ring_reader_queued(lane);

	if (!lane->consumed || lane->consumed < queued)
		return;
	memmove(lane->queue.data, lane->queue.data + lane->consumed, queued);
	buffer_truncate(&lane->queue, queued);
	lane->consumed = 0;
}

void ring_reader_fetch(struct lane *lane)
{
	u64 head = smp_load_acquire(&lane->shared->head);
	u64 count = head - lane->fetched, size = READ_ONCE(lane->shared->size);

	if (size && size <= lane->room && !(size & (size - 1)))
		lane->size = size;

	u32 at = lane->fetched & (lane->size - 1);
	u32 before_wrap = min_t(u64, count, lane->size - at);

	drop_consumed(lane);
	if (!count) {
		if (!lane->queue.size && lane->queue.capacity > KEPT_CAPACITY)
			buffer_release(&lane->queue);
		return;
	}

	lane->fetched = head;
	if (count > lane->size || count % 8) {
		lane->damaged++;
		lane->tail = head;
		return;
	}
	buffer_add(&lane->queue, lane->data + at, before_wrap);
	buffer_add(&lane->queue, lane->data, count - before_wrap);
}

/* The record at an offset in the queue; NULL at the end, or if its size cannot be right. */
static const struct tc_record *record_at(const struct lane *lane, size_t offset)
{
	const struct tc_record *record;

	if (offset == lane->queue.size)
		return NULL;
	record = (const struct tc_record *)(lane->queue.data + offset);
	if (!record->size || record->size % 8 || record->size > lane->queue.size - offset)
		return NULL;
	return record;
}

static bool is_hit_header(const struct tc_record *record)
{
	return record->type == TC_RECORD_HIT || record->type == TC_RECORD_PIECE;
}

static bool starts_hit(const struct tc_record *record)
{
	return is_hit_header(record) && record->size >= sizeof(struct tc_hit_record);
}

static struct hit_records hit_at(const struct lane *lane, const struct tc_record *first)
{
	size_t end = (const char *)first - lane->queue.data + first->size;
	const struct tc_record *record;

	while ((record = record_at(lane, end)) && !is_hit_header(record))
		end += record->size;
	return (struct hit_records){ (const struct tc_hit_record *)first, lane->queue.data + end };
}

bool ring_reader_peek(struct lane *lane, struct hit_records *ret)
{
	const struct tc_record *first;

	while ((first = record_at(lane, lane->consumed))) {
		if (starts_hit(first))
			break;
		lane->damaged += first->type != TC_RECORD_PAD;
		lane->consumed += first->size;
	}
	if (!first) {
		/* After a bad size, the next known boundary is the head that was fetched. */
		lane->damaged += ring_reader_queued(lane) != 0;
		lane->consumed = lane->queue.size;
		return false;
	}

	*ret = hit_at(lane, first);
	return true;
}

/* Where a position of the ring lies in the queue; or the first that is not consumed. */
static size_t offset_of(const struct lane *lane, u64 position)
{
	return lane->queue.size - min_t(u64, lane->fetched - position, ring_reader_queued(lane));
}

static const struct tc_record *find_hit(const struct lane *lane, size_t offset)
{
	const struct tc_record *record;

	while ((record = record_at(lane, offset)) && !starts_hit(record))
		offset += record->size;
	return record;
}

bool ring_reader_next_unseen(struct lane *lane, struct hit_records *ret)
{
	const struct tc_record *first =
		find_hit(lane, offset_of(lane, READ_ONCE(lane->shared->seen)));

	if (!first)
		return false;
	*ret = hit_at(lane, first);
	WRITE_ONCE(lane->shared->seen,
		   lane->fetched - (lane->queue.data + lane->queue.size - ret->end));
	return true;
}

static void advance_tail(struct lane *lane, u64 kept)
{
	if (kept < lane->fetched - lane->tail)
		lane->tail = lane->fetched - kept;
	if (READ_ONCE(lane->shared->tail) != lane->tail)
		smp_store_release(&lane->shared->tail, lane->tail);
}

void ring_reader_consume(struct lane *lane, const struct hit_records *hit)
{
	lane->consumed = hit->end - lane->queue.data;
	if (lane->spilled)
		WRITE_ONCE(lane->shared->spilled, --lane->spilled);
	advance_tail(lane, ring_reader_queued(lane));
}

static void spill(struct lane *lane)
{
	const struct tc_record *first = find_hit(lane, offset_of(lane, lane->tail));

	for (; first; first = find_hit(lane, hit_at(lane, first).end - lane->queue.data))
		lane->spilled++;
	WRITE_ONCE(lane->shared->spilled, lane->spilled);
	advance_tail(lane, 0);
}

bool ring_reader_holds_long_hit(const struct lane *lane)
{
	const struct tc_record *first = find_hit(lane, offset_of(lane, lane->tail));

	while (first && first->type != TC_RECORD_PIECE)
		first = find_hit(lane, hit_at(lane, first).end - lane->queue.data);
	return first;
}

void ring_reader_make_room(struct lane *lane, bool may_spill)
{
	advance_tail(lane, ring_reader_queued(lane));
	if (may_spill && lane->fetched - lane->tail >= lane->size / 4)
		spill(lane);
}

void ring_reader_wake_after(struct lane *lane, u32 bytes)
{
	WRITE_ONCE(lane->shared->wake_at, bytes ? lane->fetched + bytes : U64_MAX);
}
