/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What handlers write to the rings. All that one hit prints is a HIT record and the records after
 * it, up to the next HIT. Records are 8-aligned, in the machine's byte order.
 */
#pragma once

#include "runtime/stack/frame.h"

enum tc_record_type {
	TC_RECORD_PAD, /* fills the ring up to its end */
	TC_RECORD_HIT, /* struct tc_hit_record; detail is the site's number */
	/*
	 * detail is a format's number. Its arguments follow, each 8-aligned: an s64, a string with
	 * its NUL, or a struct tc_stack_data.
	 */
	TC_RECORD_PRINT,
	TC_RECORD_TEXT,	   /* a string for the output; detail is its length, and it may hold NULs */
	TC_RECORD_STACK,   /* struct tc_stack_record; detail is an enum tc_stack_style */
	TC_RECORD_WARNING, /* a string; detail is 0 or TC_WARNING_VERBATIM */
	TC_RECORD_ERROR,   /* a string; detail is a source position's number in the bundle */
	TC_RECORD_SYSTEM,  /* a string: the command for system() */
	TC_RECORD_SWITCH_FILE, /* nothing more */
	TC_RECORD_RELEASE,     /* no payload: a flight recorder is to write out what it holds */
	TC_RECORD_PIECE,       /* like HIT, and more of the hit is to come */
};

/* A line for stderr that gets no prefix, and that -w does not hide. */
#define TC_WARNING_VERBATIM 1

struct tc_record {
	u32 size; /* with this header and the padding */
	u32 type : 6;
	u32 detail : 26;
};

static inline struct tc_record tc_record_header(enum tc_record_type type, u32 detail, u32 size)
{
	return (struct tc_record){ .size = size, .type = type, .detail = detail };
}

/*
 * The report and control lanes may print more than a ring holds. Long output of theirs comes in
 * pieces of the same time and site, of which the last has a HIT record and the others a PIECE.
 */
struct tc_hit_record {
	struct tc_record header;
	u64 time_ns; /* CLOCK_MONOTONIC */
};

struct tc_stack_record {
	struct tc_record header;
	/* The task that it was taken from; all zero if that is not known. */
	u64 cgroup_id;
	u32 pid, tid;
	char comm[16];
	struct tc_stack_data stack;
};
