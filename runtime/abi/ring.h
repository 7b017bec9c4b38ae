/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot's rings: one per lane, each with one writer and one reader. The CPUs' lanes come first.
 * Then comes the report lane, for timers and files that print or may take long, and last the
 * control lane, on which begin, end and error probes run.
 *
 * They share one mapping: a struct tc_ring_shared per lane, padded to TC_RING_ALIGN, and then equal
 * room for each lane's data, of which a ring may use less or none. Positions count bytes and never
 * wrap. The writer keeps its own copy of everything and believes nothing that the reader stores.
 */
#pragma once

#include "runtime/abi/record.h"

#define TC_RING_ALIGN (64U << 10) /* the largest page */
#define TC_RING_MIN_SIZE (16U << 10)
#define TC_RING_MAX_SIZE (64U << 20)

#define TC_LANES(cpus) ((cpus) + 2)
#define TC_REPORT_LANE(lanes) ((lanes)-2)
#define TC_CONTROL_LANE(lanes) ((lanes)-1)

struct tc_ring_shared {
	u64 head; /* the writer's: whole hits lie before it */
	u64 size; /* the writer's, set once before the head moves: a power of two */
	/* The writer's, in the control lane: when budgets passed over events. CLOCK_MONOTONIC. */
	u64 first_gap_ns, last_gap_ns; /* 0 if they never have */
	u64 is_in_gap;		       /* then the last is now */
	u64 writer_padding[3];
	u64 tail;    /* the reader's */
	u64 wake_at; /* the reader's: poll() reports input once head has reached it */
	/* The reader's notes to its successor, which the writer ignores. */
	u64 seen;      /* a flight recorder has acted on what was urgent before this position */
	u64 spilled;   /* hits before the tail that only the reader's memory holds */
	u64 is_in_hit; /* some of the hit at the tail may have been passed on */
	u64 unwritten; /* in lane 0: entries that are owed to the journal */
	u64 reader_padding[2];
};

/* size is each lane's room, a power of two. The offset of lane `lanes` is the mapping's size. */
static inline size_t tc_ring_data_offset(u32 lanes, u32 size, u32 lane)
{
	return ALIGN(lanes * sizeof(struct tc_ring_shared), TC_RING_ALIGN) + (size_t)lane * size;
}

/* The writer's side. */
struct tc_ring {
	struct tc_ring_shared *shared;
	u8 *data;
	u32 size;
	u64 head;	/* published */
	u64 next;	/* reserved, and not yet published */
	u64 woken_at;	/* the wake_at that has been served */
	u64 room_until; /* from next up to here, there is known to be room in one run */
};

/* Until it is given data, the ring has no room. */
static inline void tc_ring_open(struct tc_ring *ring, void *mapping, u32 lane)
{
	*ring = (struct tc_ring){ .shared = (struct tc_ring_shared *)mapping + lane,
				  .woken_at = U64_MAX };
}

/* Nothing is being written to the ring, but by what may interrupt the caller. */
static inline void tc_ring_set_data(struct tc_ring *ring, void *data, u32 size)
{
	ring->data = data;
	WRITE_ONCE(ring->shared->size, size);
	smp_store_release(&ring->size, size);
}

/* For a mapping that is all there. */
static inline void tc_ring_init(struct tc_ring *ring, void *mapping, u32 lanes, u32 size, u32 lane)
{
	tc_ring_open(ring, mapping, lane);
	tc_ring_set_data(ring, (u8 *)mapping + tc_ring_data_offset(lanes, size, lane), size);
}

static inline u64 tc_ring_used(const struct tc_ring *ring)
{
	return ring->next - smp_load_acquire(&ring->shared->tail);
}

static inline bool tc_ring_has_room(const struct tc_ring *ring, u32 size)
{
	return ring->next + size <= ring->room_until;
}

/* Looks at how far the reader has come. */
static inline void tc_ring_find_room(struct tc_ring *ring)
{
	u64 to_end = ring->size - (ring->next & (ring->size - 1));
	u64 used = tc_ring_used(ring);

	ring->room_until =
		used > ring->size ? 0 : ring->next + min_t(u64, to_end, ring->size - used);
}

static inline void *tc_ring_next(const struct tc_ring *ring)
{
	return ring->data + (ring->next & (ring->size - 1));
}

/* A record of size bytes, a multiple of 8, with its header set; NULL if there is no room. */
static inline void *tc_ring_reserve(struct tc_ring *ring, enum tc_record_type type, u32 detail,
				    u32 size)
{
	u32 at = ring->next & (ring->size - 1);
	u32 padding = size > ring->size - at ? ring->size - at : 0;
	u64 used = tc_ring_used(ring);
	struct tc_record *record = (struct tc_record *)(ring->data + at);

	if (unlikely(used > ring->size || (u64)padding + size > ring->size - used))
		return NULL;
	if (unlikely(padding)) {
		*record = tc_record_header(TC_RECORD_PAD, 0, padding);
		record = (struct tc_record *)ring->data;
	}
	*record = tc_record_header(type, detail, size);
	ring->next += padding + size;
	return record;
}

static inline void tc_ring_discard(struct tc_ring *ring)
{
	ring->next = ring->head;
	ring->room_until = 0;
}

/* Whether the reader has asked to be woken for what is reserved. */
static inline bool tc_ring_wakes_reader(const struct tc_ring *ring)
{
	u64 wake_at = READ_ONCE(ring->shared->wake_at);

	return unlikely(ring->next >= wake_at) && wake_at != ring->woken_at;
}

static inline void tc_ring_show(struct tc_ring *ring)
{
	ring->head = ring->next;
	smp_store_release(&ring->shared->head, ring->head);
}

/* Shows the reader all that was reserved. Returns true if it has asked to be woken for that. */
static inline bool tc_ring_publish(struct tc_ring *ring)
{
	u64 wake_at = READ_ONCE(ring->shared->wake_at);

	tc_ring_show(ring);
	if (likely(ring->head < wake_at || wake_at == ring->woken_at))
		return false;
	ring->woken_at = wake_at;
	return true;
}
