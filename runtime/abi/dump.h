/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The format of a copy of a script's globals. */
#pragma once

#include "runtime/abi/limits.h"

/* A dump is a run of 8-aligned records, in the machine's byte order. Types may be added. */
enum tc_dump_type {
	/*
	 * A scalar or an element, the newest first: its keys, then its value. A long is an s64, a
	 * string is padded to whole words, a stack is the id of a TC_DUMP_STACK or 0 for "", and an
	 * aggregate is a struct tc_dump_stat.
	 */
	TC_DUMP_ENTRY,
	TC_DUMP_AT_ONCE, /* all of this global's entries are of one instant */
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
