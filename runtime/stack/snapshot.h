/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What it takes to walk a stack later, once its tables are there.
 *
 * A walk only ever uses words that point into code or into the stack, so a snapshot keeps those and
 * nothing else, but for small numbers in the registers of a sample. That makes it small, keeps the
 * program's data out of it, and makes the snapshots of a loop equal, so that a hot probe in a new
 * program needs only one.
 */
#pragma once

#include "runtime/stack/walk.h"

/* How much of each stack is searched, and how many pointers are kept in all. */
#define TC_SNAPSHOT_SPAN (128U << 10)
#define TC_SNAPSHOT_MAX_WORDS 8000

#if defined(__KERNEL__) && defined(__x86_64__)
#define TC_SNAPSHOT_REGISTERS 16
#else
#define TC_SNAPSHOT_REGISTERS 32
#endif

struct tc_snapshot_word {
	u64 address : 62;
	u64 is_gap : 1;	      /* nothing could be read from address up to value */
	u64 follows_call : 1; /* about value */
	u64 value;
};

/* Compared and hashed as bytes, so it has no padding. */
struct tc_snapshot {
	void *mappings; /* the host's: what it needs to locate code later */
	u64 pc, sp, stack_base;
	u64 registers[TC_SNAPSHOT_REGISTERS];
	u32 count;
	u8 machine, address_bits;
	bool in_system_call;
	bool is_cut; /* the stack goes on beyond what was searched */
	u8 reserved[8];
	struct tc_snapshot_word words[]; /* by rising address */
};

static_assert(sizeof(struct tc_snapshot) % 16 == 0, "hashed in pairs of words");

#define TC_SNAPSHOT_MAX_SIZE \
	(sizeof(struct tc_snapshot) + TC_SNAPSHOT_MAX_WORDS * sizeof(struct tc_snapshot_word))

static inline u32 tc_snapshot_size(const struct tc_snapshot *snapshot)
{
	return sizeof(*snapshot) + snapshot->count * sizeof(snapshot->words[0]);
}

/* The live part of one stack. top is the lowest address known to lie above it, or U64_MAX. */
struct tc_stack_span {
	u64 sp, top;
};

/*
 * Fills a buffer of TC_SNAPSHOT_MAX_SIZE, but for mappings, through the ops of a walk that was
 * tried from start. There is a second span while a signal handler runs on a stack of its own.
 */
void tc_snapshot_take(struct tc_snapshot *snapshot, struct tc_walk *walk,
		      const struct tc_walk_start *start, const struct tc_stack_span *spans,
		      u32 span_count);

struct tc_snapshot_walk {
	struct tc_walk walk; /* the caller sets frames, depth and max_depth */
	const struct tc_snapshot *snapshot;
	bool (*locate)(void *mappings, u64 address, struct tc_code *ret);
	const struct tc_snapshot_word *last_read; /* NULL if that word was not kept */
};

enum tc_stack_end tc_snapshot_walk(struct tc_snapshot_walk *replay);
