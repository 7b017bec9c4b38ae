// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/ring_reader.h"

/* An idle lane keeps a queue of at most this capacity. */
#define KEPT_CAPACITY (16U << 10)

void ring_reader_init(struct ring_reader *reader, void *mapping, u32 lanes, u32 room, u32 number)
{
	struct tc_ring_shared *shared = (struct tc_ring_shared *)mapping + number;
	u64 tail = READ_ONCE(shared->tail);

	*reader = (struct ring_reader){
		.shared = shared,
		.data = (const u8 *)mapping + tc_ring_data_offset(lanes, room, number),
		.room = room,
		.size = room,
		.tail = tail,
		.fetched = tail,
	};
}

void ring_reader_release(struct ring_reader *reader)
{
	buffer_release(&reader->queue);
}

static void drop_consumed(struct ring_reader *reader)
{
	size_t queued = ring_reader_queued(reader);

	if (!reader->consumed || reader->consumed < queued)
		return;
	memmove(reader->queue.data, reader->queue.data + reader->consumed, queued);
	buffer_truncate(&reader->queue, queued);
	reader->consumed = 0;
}

void ring_reader_fetch(struct ring_reader *reader)
{
	u64 head = smp_load_acquire(&reader->shared->head);
	u64 count = head - reader->fetched, size = READ_ONCE(reader->shared->size);

	if (size && size <= reader->room && !(size & (size - 1)))
		reader->size = size;

	u32 at = reader->fetched & (reader->size - 1);
	u32 before_wrap = min_t(u64, count, reader->size - at);

	drop_consumed(reader);
	if (!count) {
		if (!reader->queue.size && reader->queue.capacity > KEPT_CAPACITY)
			buffer_release(&reader->queue);
		return;
	}

	reader->fetched = head;
	if (count > reader->size || count % 8) {
		reader->damaged++;
		reader->tail = head;
		return;
	}
	buffer_add(&reader->queue, reader->data + at, before_wrap);
	buffer_add(&reader->queue, reader->data, count - before_wrap);
}

/* The record at an offset in the queue; NULL at the end, or if its size cannot be right. */
static const struct tc_record *record_at(const struct ring_reader *reader, size_t offset)
{
	const struct tc_record *record;

	if (offset == reader->queue.size)
		return NULL;
	record = (const struct tc_record *)(reader->queue.data + offset);
	if (!record->size || record->size % 8 || record->size > reader->queue.size - offset)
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

static struct hit_records hit_at(const struct ring_reader *reader, const struct tc_record *first)
{
	size_t end = (const char *)first - reader->queue.data + first->size;
	const struct tc_record *record;

	while ((record = record_at(reader, end)) && !is_hit_header(record))
		end += record->size;
	return (struct hit_records){ (const struct tc_hit_record *)first,
				     reader->queue.data + end };
}

bool ring_reader_peek(struct ring_reader *reader, struct hit_records *ret)
{
	const struct tc_record *first;

	while ((first = record_at(reader, reader->consumed))) {
		if (starts_hit(first))
			break;
		reader->damaged += first->type != TC_RECORD_PAD;
		reader->consumed += first->size;
	}
	if (!first) {
		/* After a bad size, the next known boundary is the head that was fetched. */
		reader->damaged += ring_reader_queued(reader) != 0;
		reader->consumed = reader->queue.size;
		return false;
	}

	*ret = hit_at(reader, first);
	return true;
}

/* Where a position of the ring lies in the queue; or the first that is not consumed. */
static size_t offset_of(const struct ring_reader *reader, u64 position)
{
	return reader->queue.size -
	       min_t(u64, reader->fetched - position, ring_reader_queued(reader));
}

static const struct tc_record *find_hit(const struct ring_reader *reader, size_t offset)
{
	const struct tc_record *record;

	while ((record = record_at(reader, offset)) && !starts_hit(record))
		offset += record->size;
	return record;
}

bool ring_reader_next_unseen(struct ring_reader *reader, struct hit_records *ret)
{
	const struct tc_record *first =
		find_hit(reader, offset_of(reader, READ_ONCE(reader->shared->seen)));

	if (!first)
		return false;
	*ret = hit_at(reader, first);
	WRITE_ONCE(reader->shared->seen,
		   reader->fetched - (reader->queue.data + reader->queue.size - ret->end));
	return true;
}

static void advance_tail(struct ring_reader *reader, u64 kept)
{
	if (kept < reader->fetched - reader->tail)
		reader->tail = reader->fetched - kept;
	if (READ_ONCE(reader->shared->tail) != reader->tail)
		smp_store_release(&reader->shared->tail, reader->tail);
}

void ring_reader_consume(struct ring_reader *reader, const struct hit_records *hit)
{
	reader->consumed = hit->end - reader->queue.data;
	if (reader->spilled)
		WRITE_ONCE(reader->shared->spilled, --reader->spilled);
	advance_tail(reader, ring_reader_queued(reader));
}

static void spill(struct ring_reader *reader)
{
	const struct tc_record *first = find_hit(reader, offset_of(reader, reader->tail));

	for (; first; first = find_hit(reader, hit_at(reader, first).end - reader->queue.data))
		reader->spilled++;
	WRITE_ONCE(reader->shared->spilled, reader->spilled);
	advance_tail(reader, 0);
}

bool ring_reader_holds_long_hit(const struct ring_reader *reader)
{
	const struct tc_record *first = find_hit(reader, offset_of(reader, reader->tail));

	while (first && first->type != TC_RECORD_PIECE)
		first = find_hit(reader, hit_at(reader, first).end - reader->queue.data);
	return first;
}

void ring_reader_make_room(struct ring_reader *reader, bool may_spill)
{
	advance_tail(reader, ring_reader_queued(reader));
	if (may_spill && reader->fetched - reader->tail >= reader->size / 4)
		spill(reader);
}

void ring_reader_wake_after(struct ring_reader *reader, u32 bytes)
{
	WRITE_ONCE(reader->shared->wake_at, bytes ? reader->fetched + bytes : U64_MAX);
}
