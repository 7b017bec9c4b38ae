/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copying globals while handlers run, in steps that each hold locks for a bounded time.
 *
 * The first step holds every lock, so all that it copies is of one instant between handlers: the
 * scalars, and the arrays that fit its budget. A larger array takes further steps. Each of its
 * elements that lasts throughout comes once and whole, and none that is added meanwhile comes.
 */
#pragma once

#include "runtime/bytecode.h"
#include "runtime/program.h"
#include "runtime/stack/frame.h"

/* A dump is a run of 8-aligned records, in the machine's byte order. Types may be added. */
enum tc_dump_type {
	/*
	 * A scalar or an element, the newest first: its keys, then its value. A long is an s64, a
	 * string is padded to whole words, a stack is the id of a TC_DUMP_STACK or 0 for "", and an
	 * aggregate is a struct tc_dump_stat.
	 */
	TC_DUMP_ENTRY,
	TC_DUMP_AT_ONCE, /* the first step has copied all of this global */
	TC_DUMP_STACK,	 /* struct tc_dump_stack; these are the host's to add */
};

struct tc_dump_record {
	u32 size; /* with this header */
	u16 type;
	u16 global;
};

struct tc_dump_stat {
	s64 count, sum, min, max, variance;
	u32 first_bucket, bucket_count; /* the others are empty */
	u64 buckets[];
};

struct tc_dump_stack {
	struct tc_dump_record header;
	u64 id;
	struct tc_stack_data data;
};

/* A bit for each global. */
struct tc_global_set {
	u64 words[TC_MAX_GLOBALS / 64];
};

static inline bool tc_global_set_has(const struct tc_global_set *set, u32 global)
{
	return set->words[global / 64] >> global % 64 & 1;
}

static inline void tc_global_set_add(struct tc_global_set *set, u32 global)
{
	set->words[global / 64] |= 1ULL << global % 64;
}

struct tc_dump {
	struct tc_global_set left; /* at first, the globals that are wanted */
	char *buffer;		   /* of tc_dump_buffer_size() bytes */
	u32 size;		   /* of the records that the last step wrote there */
	bool has_begun;
};

u32 tc_dump_buffer_size(const struct tc_program *program);

/*
 * Runs like a handler on the context's lane. Returns -EAGAIN to be called again, 0 after the last
 * step, or -EBUSY if a lock timed out. A program takes one dump at a time, during which the host
 * merges no twins, frees no stack and runs nothing on the control lane. A stack's id is its
 * address.
 */
int tc_dump_step(struct tc_context *context, struct tc_dump *dump);
