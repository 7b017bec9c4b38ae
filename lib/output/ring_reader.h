/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The reader's side of one ring. What has been published is copied to a private queue before it is
 * parsed, but the ring's tail only follows what has been consumed, so that a reader that dies
 * leaves the rest to its successor.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/abi/ring.h"

struct ring_reader {
	struct tc_ring_shared *shared;
	const u8 *data;
	u32 room, size;	   /* in the mapping; of the ring, once it has been written to */
	u64 tail, fetched; /* positions in the ring */
	struct buffer queue;
	size_t consumed; /* of the queue */
	u64 spilled;	 /* hits in the queue that lie before the tail */
	u64 damaged;
};

/* A HIT record and the records after it, each of which lies whole before end. */
struct hit_records {
	const struct tc_hit_record *start;
	const char *end;
};

void ring_reader_init(struct ring_reader *reader, void *mapping, u32 lanes, u32 room, u32 number);
void ring_reader_release(struct ring_reader *reader);

/* Invalidates what ring_reader_peek() gave. */
void ring_reader_fetch(struct ring_reader *reader);
/* The oldest hit in the queue. Returns false if there is none. */
bool ring_reader_peek(struct ring_reader *reader, struct hit_records *ret);
/* Gives its room back to the writer. */
void ring_reader_consume(struct ring_reader *reader, const struct hit_records *hit);
/* Each hit in the queue in turn, once, whichever reader it is that asks. */
bool ring_reader_next_unseen(struct ring_reader *reader, struct hit_records *ret);
/* Whether a hit that comes in pieces takes up room in the ring. */
bool ring_reader_holds_long_hit(const struct ring_reader *reader);
/*
 * Gives the writer back what has been skipped. With may_spill, and a ring that is filling up, also
 * what is still in the queue, which this reader's death would then lose.
 */
void ring_reader_make_room(struct ring_reader *reader, bool may_spill);
/* Has the reader woken once this many more bytes have been published; 0 for never. */
void ring_reader_wake_after(struct ring_reader *reader, u32 bytes);

static inline size_t ring_reader_queued(const struct ring_reader *reader)
{
	return reader->queue.size - reader->consumed;
}

static inline bool ring_reader_is_fetched(const struct ring_reader *reader)
{
	return smp_load_acquire(&reader->shared->head) == reader->fetched;
}

/* The record after this one, or NULL at the end of the hit. */
static inline const struct tc_record *hit_records_next(const struct hit_records *hit,
						       const struct tc_record *record)
{
	const char *next = (const char *)record + record->size;

	return next < hit->end ? (const struct tc_record *)next : NULL;
}
