/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A copy of a trace's globals (runtime/abi/dump.h), decoded and sorted for a format. */
#pragma once

#include "base/error.h"
#include "lib/dump/trace_info.h"
#include "lib/symbolizer/symbolizer.h"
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
	VEC(struct dump_row) rows; /* the highest sort_key first, then the oldest */
};

/* What an aggregate counts for in a flame graph. */
enum dump_weight { WEIGHT_SUM, WEIGHT_COUNT };

struct dump {
	/* The caller may set these after dump_init(). What they point to outlives the dump. */
	struct symbolizer symbolizer;
	enum dump_weight weight;
	const struct buffer *recorded; /* what a flight recorder has just written out */
	const char *exposition;	       /* what the script's prometheus probes have written */

	struct arena arena;
	struct dump_trace_info info;
	VEC(const char *) caveats; /* why counts are too low or parts missing; a sentence each */
	VEC(struct dump_global) globals; /* by their numbers */
	bool is_of_one_global;		 /* it was selected by name */
	struct table stacks;		 /* id to struct tc_stack_data */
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

/* The script's image, and what info points to, outlive the dump. Release it even after an error. */
int dump_init(struct dump *dump, const void *image_data, size_t image_size,
	      const struct dump_trace_info *info, struct error *error);
void dump_release(struct dump *dump);

/* Selects the global of that name, or says which there are. */
int dump_select_named(struct dump *dump, const char *name, struct error *error);
/* Selects those of the script's own that pass the test, which may be NULL. Returns how many. */
u32 dump_select_all(struct dump *dump, bool (*test)(const struct dump_global *global));
/* Returns whether any of them holds stacks. */
bool dump_selected_set(const struct dump *dump, struct tc_global_set *ret);

/* The records are 8-aligned, and outlive the dump. */
int dump_load(struct dump *dump, const void *records, size_t size, struct error *error);
/* What is not printable is escaped, so a caveat may quote a path. */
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
