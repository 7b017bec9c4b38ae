/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A copy of a trace's globals (runtime/abi/dump.h), decoded and sorted for formats.h to write.
 */
#pragma once

#include "lib/symbolizer/symbolizer.h"
#include "uapi/tracectl.h"
#include "runtime/image/image.h"

struct dump_row {
	const struct tc_dump_record *record;
	s64 sort_key; /* a long's value, or an aggregate's count */
};

struct dump_global {
	const struct tc_global *layout;
	const char *name;
	const char *keys;		    /* their types */
	const char *key_names[TC_MAX_KEYS]; /* distinct, and fit for a metric's labels */
	u32 key_count;
	bool is_of_library, is_selected;
	bool is_at_once;
	VEC(struct dump_row) rows; /* the highest rank first, then the oldest */
};

/* A time in which the trace was over its CPU budget. */
struct dump_gap {
	u64 since_usec, until_usec; /* real time; until is 0 while it lasts */
	u32 one_in;		    /* at its thinnest; 0 for disarmed */
};

/* What a dump says about its trace, so that nobody takes partial counts for whole ones. */
struct dump_trace_info {
	const char *name;
	u64 time_usec; /* real time */
	u64 hits, lost, errors;
	bool is_sampled;	   /* or disarmed or throttled, at any time */
	VEC(struct dump_gap) gaps; /* the latest */
	const struct tc_probe_stats *probes;
	size_t probe_count;
	VEC(const char *) caveats; /* a sentence each */
};

/* By enum tc_loss: a cause as a key on the bus and in JSON, and as a metric's label. */
extern const struct loss_name {
	const char *key, *label;
} loss_names[TC_LOSS_COUNT];

struct dump {
	struct arena arena;
	struct dump_trace_info info;
	VEC(struct dump_global) globals; /* by their numbers */
	struct table stacks;		 /* id to struct tc_stack_data */
	struct output_config naming;
	struct symbolizer symbolizer;
};

struct dump_value {
	char type; /* l, s, k or a */
	union {
		s64 number;
		const char *string;
		const struct tc_stack_data *stack; /* never NULL */
		const struct tc_dump_stat *stat;
	};
};

struct dump_entry {
	struct dump_value keys[TC_MAX_KEYS], value;
};

/* The dump must not move, and the bundle outlives it. Of the host, only find_object is used. */
int dump_init(struct dump *dump, const struct bundle *bundle, const struct output_host *host,
	      struct error *error);
void dump_release(struct dump *dump);

/* Marks the global of that name as wanted, or says which there are. */
int dump_select_named(struct dump *dump, const char *name, struct error *error);
/* Marks those of the script's own that pass the test, which may be NULL. Returns how many. */
u32 dump_select_all(struct dump *dump, bool (*test)(const struct dump_global *global));
/* Returns whether any of them holds stacks. */
bool dump_selected_set(const struct dump *dump, struct tc_global_set *ret);

/* The records are 8-aligned, and outlive the dump. */
int dump_load(struct dump *dump, const void *records, size_t size, struct error *error);
PRINTF_LIKE(2, 3) void dump_add_caveat(struct dump *dump, const char *format, ...);

struct dump_entry dump_entry_of(const struct dump *dump, const struct dump_global *global,
				const struct dump_row *row);

static inline bool dump_has_stack_keys(const struct dump_global *global)
{
	return strchr(global->keys, 'k');
}

static inline bool dump_holds_stacks(const struct dump_global *global)
{
	return dump_has_stack_keys(global) || global->layout->type == 'k';
}

/* The samples that fall in a bucket, both ends included. */
struct bucket_range {
	s64 low, high;
};

struct bucket_range dump_bucket_range(const struct tc_global *layout, u32 bucket);
