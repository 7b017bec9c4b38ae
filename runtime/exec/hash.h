/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An intrusive hash table in pool memory. It grows one bucket at a time (linear hashing), so no
 * hit ever pays for rehashing the whole. Zeroed means empty. The caller locks.
 */
#pragma once

#include "runtime/exec/context.h"

#define TC_HASH_SEGMENT 256 /* buckets */
#define TC_HASH_SEGMENT_SIZE (TC_HASH_SEGMENT * sizeof(struct tc_link *))

struct tc_link {
	struct tc_link *next;
	u32 hash;
	/* An element's, and here only to fill the gap. */
	u32 key_words : 24;
	u32 is_increment : 8; /* its value is to be added to that of the lower layer */
};

struct tc_hash {
	struct tc_link ***segments;
	u32 mask; /* one less than the power of two at or above buckets */
	u32 buckets;
	u32 count;
	u32 segment_room;
};

/* The table must be ready. */
static inline struct tc_link **tc_hash_bucket(const struct tc_hash *table, u32 hash)
{
	u32 at = hash & table->mask;

	if (at >= table->buckets)
		at &= table->mask >> 1;
	return &table->segments[at / TC_HASH_SEGMENT][at % TC_HASH_SEGMENT];
}

static inline struct tc_link *tc_hash_chain(const struct tc_hash *table, u32 hash)
{
	return likely(table->buckets) ? *tc_hash_bucket(table, hash) : NULL;
}

/* Prepares for one more link. Only the first can fail, for want of memory. */
bool tc_hash_make_room(struct tc_context *context, struct tc_hash *table);
void tc_hash_add(struct tc_hash *table, struct tc_link *link);
void tc_hash_remove(struct tc_hash *table, struct tc_link *link);
/* For a table that is done with: frees its last segment, and with the only one all the rest. */
void tc_hash_shrink(struct tc_context *context, struct tc_hash *table);
