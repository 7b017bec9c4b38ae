/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A loaded program from the inside. Lowered code knows these layouts, and passes the lane to every
 * function that it calls. Such a function returns a whole word or nothing, never a bool or an int.
 */
#pragma once

#include "runtime/exec/hash.h"
#include "runtime/exec/host.h"
#include "runtime/exec/pool.h"
#include "runtime/image/format.h"

/* What one lane has added to one aggregate. */
struct tc_stat {
	s64 count, sum, min, max;
	s64 mean, squares; /* Welford's, scaled by the variance shift */
	u64 *buckets;
};

/* One lane's part of an array element that is an aggregate. */
struct tc_cell {
	struct tc_link link; /* in that lane's tc_shard */
	struct tc_element *element;
	struct tc_cell *sibling;
	u32 lane;
	bool is_hashed; /* if not, for want of memory, its lane makes another for new samples */
	struct tc_stat stat;
};

union tc_stored {
	s64 number;
	char *string; /* a scalar's buffer; in an element, pool memory or NULL for "" */
	struct tc_stack *stack;
	struct tc_cell *cells;
};

struct tc_node {
	struct tc_node *next;
};

struct tc_element {
	struct tc_link link;
	struct tc_element *older, *newer;
	struct tc_node listed; /* see sort.h */
	union tc_stored value;
	union {
		u64 written; /* the array's clock at the last SET */
		s64 rank;    /* an aggregate's, while it is being sorted */
	};
	u64 key[]; /* a word for a long or a stack; a string is padded with zeros */
};

/* One lane's part of an aggregate, or of an array of them. */
struct tc_shard {
	union {
		struct tc_stat stat;
		struct tc_hash cells;
	};
};

/* How a variable stands to its lower layer; see overlay.h. */
struct tc_overlay {
	struct tc_variable *whiteouts; /* keys that have been deleted from it */
	/* An array's elements in both layers, if known. A scalar's lanes that have been merged. */
	u32 count;
	bool is_readable; /* the report does not write it */
	bool is_opaque;	  /* it has been assigned or deleted as a whole */
	bool is_merging;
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
	u32 shard;   /* an aggregate's: the offset of its tc_shard in each lane */
	bool has_string_keys, has_stack_keys;
	bool wraps;
	bool is_plain_stat; /* no histogram and no variance */
	bool is_counter;    /* it is plain, and every sample is the constant `only_sample` */
	bool changes;	    /* while handlers run side by side */
	bool is_written_by_report;
	struct tc_variable *lower; /* while it is overlaid */
	u64 *is_listed;		   /* the upper layer's `listed` */

	u64 lock __attribute__((aligned(64)));
	union tc_stored value; /* a scalar's */
	struct tc_hash table;
	struct tc_element *oldest, *newest;
	struct tc_element *merge_next; /* where tc_program_merge_resolved_stacks() goes on */
	bool merge_begun;
	u64 clock;
	u64 removals;
	u64 listed; /* a loop is using the elements' own nodes */
	struct tc_overlay overlay;
};

enum tc_failure {
	TC_FAILURE_NONE,
	TC_FAILURE_ERROR, /* can be caught */
	TC_FAILURE_FATAL,
	TC_FAILURE_ABORT,   /* ends the handler with no error */
	TC_FAILURE_TIMEOUT, /* likewise, but the hit counts as lost to a lock */
	TC_FAILURE_SUSPEND, /* the instruction has had no effect, and starts again later */
};

#define TC_MESSAGE_SIZE 256 /* at least; it is never smaller than a string */

struct tc_taken_stack {
	const struct tc_stack *stack;
	const void *task;
};

/* A lane's memory is this, then its shards, its frames and its buffers. */
struct tc_lane {
	struct tc_context context;
	u32 failure; /* enum tc_failure; NONE between hits */
	u32 failure_position;
	bool is_starved; /* the error is that memory ran out, by no fault of the script's */
	bool can_suspend;
	bool is_unpaired; /* see in_flight.h */
	bool has_withdrawn_output;
	u64 layer_offset; /* from a variable to the layer of it that this lane sees */
	u64 hit_time_ns;
	struct tc_record *open_record;	/* see tc_print_open() */
	struct tc_hit_record *piece;	/* of the output that is not yet published */
	u64 piece_start;		/* its position */
	struct tc_taken_stack taken[2]; /* the host's: the last kernel stack, and user stack */

	s64 fuel; /* work until tc_refuel(); see cost.h */
	u64 work; /* done before that was drawn */
	s64 actions_left;
	u64 credit_left; /* actions that foreach may still add */

	u32 continuation; /* see run.h */
	void *frame;	  /* of the function that is running */

	u64 *key;      /* room for the longest packed key */
	char *scratch; /* a string: a result that cannot go straight to its slot */
	char *message;
	char *tokens, *next_token; /* tokenize()'s input; next_token may be NULL */
	char *subject;		   /* of the last match, kept only if the script looks at groups */
	const struct tc_regex *match; /* NULL unless the last match succeeded */
	void *matcher;
	u64 *buckets; /* room for the largest histogram */
	u64 random;
	u64 shard_lock; /* see lock.h */
	struct tc_pool_cache cache;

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
	u32 cost; /* the fixed costs of its instructions */
	bool declines;
	bool uses_fuel;	     /* it, or a handler that calls it, could take too long */
	bool is_preemptible; /* likewise, and may be suspended */

	/* A handler's, with all that it calls. A preemptible one has its locks taken for it. */
	struct tc_lock_set *locks, *report_locks;
	struct tc_native entry;
	u32 needs;
	bool has_budget, uses_hit_state;
};

struct tc_program {
	struct tc_image image;
	void *image_bytes;
	struct tc_limits limits;
	bool default_actions; /* no limit on actions was given */
	bool reads_groups;
	u32 needs;
	u32 string_stride; /* max_string_length, in whole words */

	bool has_no_work_limit;
	bool events_print, reports_print;
	struct tc_quota *quota;
	int alloc_error; /* of tc_program_alloc() */

	struct tc_lane **lanes;		/* by number; NULL for a CPU that has never been online */
	struct tc_lane **present_lanes; /* in the order in which they came */
	u32 lane_count, present_count;
	u32 frames_offset, frames_size; /* in each lane */

	const struct tc_lock_set *overlaid; /* or NULL */
	struct tc_lock_set *dump_locks;
	struct tc_in_flight *in_flight; /* or NULL */

	/*
	 * One for each global, and a last one that stands for the speculation buffers. Then as many
	 * lower layers, and as many sets of whiteouts.
	 */
	struct tc_variable *variables;
	void *variables_memory;
	u32 variable_count;
	u32 merging; /* the variable that tc_program_merge_resolved_stacks() is at */
	struct tc_speculation *speculations, *last_speculation;

	char *string_memory;  /* constants and scalars */
	const char **strings; /* and after the image's, "" */
	u16 *string_sizes;    /* with the NUL */
	struct tc_printer *printers;
	struct tc_routine *routines; /* one for each function */
	struct tc_native *pieces;    /* each is some of one function's instructions */
	u32 piece_count, pieces_compiled;
	u32 *piece_of; /* each instruction's */

	/* What follows changes often, so it is kept away from what every hit reads. */
	char padding[64];
	u64 lanes_lock;				/* held with the locks of all lanes... */
	u32 locked_lanes;			/* ...which were so many then */
	const struct tc_lock_set *report_locks; /* while a report holds them and can be suspended */
	bool report_is_awaited;
	u64 reap_lock;
	struct tc_garbage *garbage, *reaping;
	struct tc_pool pool;
};

/* May sleep. Zeroed memory that is charged for the program's life; or NULL. */
static inline void *tc_program_alloc(struct tc_program *program, size_t size)
{
	return tc_quota_alloc(program->quota, size, &program->alloc_error);
}

static inline u32 tc_present_lanes(const struct tc_program *program)
{
	return smp_load_acquire(&program->present_count);
}

static inline u32 tc_report_lane(const struct tc_program *program)
{
	return TC_REPORT_LANE(program->lane_count);
}

static inline struct tc_lane *tc_lane_of(struct tc_context *context)
{
	return container_of(context, struct tc_lane, context);
}

static inline struct tc_shard *tc_shard_of(struct tc_lane *lane, const struct tc_variable *variable)
{
	return (struct tc_shard *)((char *)lane + variable->shard);
}

static inline bool tc_holds_stacks(const struct tc_variable *variable)
{
	return variable->has_stack_keys || variable->global->type == 'k';
}

/* Whether deleted elements wait to be freed; see globals/garbage.h. */
static inline bool tc_has_garbage(const struct tc_program *program)
{
	return READ_ONCE(program->garbage) || READ_ONCE(program->reaping);
}
