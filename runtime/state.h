/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A loaded program from the inside. Lowered code knows these layouts, and passes the lane to every
 * function that it calls. Such a function returns a whole word or nothing, never a bool or an int.
 */
#pragma once

#include "runtime/format.h"
#include "runtime/hash.h"
#include "runtime/program.h"

/* What one lane has added to one aggregate. */
struct tc_stat {
	s64 count, sum, min, max;
	s64 mean, squares; /* Welford's, scaled by the variance shift */
	u64 *buckets;
};

/* One lane's part of an array element that is an aggregate. */
struct tc_cell {
	struct tc_link link; /* in that lane's tc_share */
	struct tc_element *element;
	struct tc_cell *sibling;
	u32 lane;
	struct tc_stat stat;
};

union tc_stored {
	s64 number;
	char *string; /* a scalar's buffer; in an element, pool memory or NULL for "" */
	struct tc_stack *stack;
	struct tc_cell *cells;
};

struct tc_element {
	struct tc_link link;
	struct tc_element *older, *newer;
	union tc_stored value;
	u64 written; /* the array's clock at the last SET */
	u64 key[];   /* a word for a long or a stack; a string is padded with zeros */
};

/* One lane's part of an aggregate, or of an array of them. */
struct tc_share {
	u32 lock;
	union {
		struct tc_stat stat;
		struct tc_hash cells;
	};
};

/* A global. lock.h says what guards it. */
struct tc_variable {
	const struct tc_global *global;
	const char *name;
	const char *keys;
	u64 seed;
	s64 only_sample;
	u32 key_count;
	u32 capacity;
	u32 buckets; /* of its histogram */
	u32 share;   /* an aggregate's: the offset of its tc_share in each lane */
	bool has_string_keys, has_stack_keys;
	bool wraps;
	bool is_plain_stat; /* no histogram and no variance */
	bool is_counter;    /* it is plain, and every sample is the constant `only_sample` */
	bool changes;	    /* while handlers run side by side */

	u32 lock __attribute__((aligned(64)));
	union tc_stored value; /* a scalar's */
	struct tc_hash table;
	struct tc_element *oldest, *newest;
	struct tc_element *merge_next; /* where tc_program_merge_twins() goes on */
	struct tc_element *dump_next;  /* where tc_dump_step() goes on, towards the oldest */
	bool merge_begun;
	u64 clock;
	u64 removals;
};

enum tc_failure {
	TC_FAILURE_NONE,
	TC_FAILURE_ERROR, /* can be caught */
	TC_FAILURE_FATAL,
	TC_FAILURE_ABORT, /* ends the handler with no error */
};

#define TC_MESSAGE_SIZE 256 /* at least; it is never smaller than a string */

/* A lane's memory is this, then its shares, its frames and its buffers. */
struct tc_lane {
	struct tc_context context;
	u32 failure; /* enum tc_failure; NONE between hits */
	u32 failure_position;
	u64 hit_time_ns;
	struct tc_record *open_record; /* see tc_print_open() */

	s64 fuel;	  /* actions until tc_refuel() */
	u64 actions_left; /* beyond those */
	u64 credit_left;  /* actions that foreach may still add */
	u32 steps;	  /* see tc_step() */

	u32 continuation; /* see run.h */
	void *frame;	  /* of the function that is running */

	u64 *key;      /* room for the longest packed key */
	char *scratch; /* a string: a result that cannot go straight to its slot */
	char *message;
	char *tokens, *next_token; /* tokenize()'s input; next_token may be NULL */
	char *subject;		   /* of the last match, kept only if the script looks at groups */
	const struct tc_regex *match; /* NULL unless the last match succeeded */
	void *matcher;
	u64 random;

	/* Keys and printed values, which are too many to pass in registers. */
	union tc_value values[TC_MAX_OPERANDS];
};

/* A format, and what printing it needs. */
struct tc_printer {
	const char *text, *types;
	struct tc_record header; /* but for the size */
	u32 max_size;		 /* of its record and a HIT; 0 if it holds stacks */
	bool reads_memory;
};

struct tc_routine {
	u32 frame_size;
	u32 first_continuation;
	struct tc_lock_set *locks;	     /* a handler's */
	struct tc_native entry;		     /* likewise */
	bool spends_actions, uses_hit_state; /* likewise, with all that it calls */
	bool declines;
};

struct tc_program {
	struct tc_image image;
	void *image_bytes;
	struct tc_limits limits;
	bool default_actions; /* no limit on actions was given */
	bool reads_groups;
	u32 needs;
	u32 string_stride; /* max_string_length, in whole words */

	struct tc_pool *pool;
	struct tc_lane **lanes;
	u32 lane_count;
	u32 frames_offset, frames_size; /* in each lane */

	/* One for each global, and a last one that stands for the speculation buffers. */
	struct tc_variable *variables;
	void *variables_memory;
	u32 variable_count;
	u32 merging; /* the variable that tc_program_merge_twins() is at */
	struct tc_speculation *speculations, *last_speculation;

	char *string_memory;  /* constants and scalars */
	const char **strings; /* and after the image's, "" */
	struct tc_printer *printers;
	struct tc_routine *routines; /* one for each function */
	struct tc_native *pieces;    /* each is some of one function's instructions */
	u32 piece_count, pieces_compiled;
	u32 *piece_of; /* each instruction's */
};

static inline struct tc_lane *tc_lane_of(struct tc_context *context)
{
	return container_of(context, struct tc_lane, context);
}

static inline struct tc_share *tc_share_of(struct tc_lane *lane, const struct tc_variable *variable)
{
	return (struct tc_share *)((char *)lane + variable->share);
}

static inline bool tc_holds_stacks(const struct tc_variable *variable)
{
	return variable->has_stack_keys || variable->global->type == 'k';
}
