/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The options of a trace that the translator does not read. One table in options.c describes them
 * all: tracectl sends them by it, the daemon reads them by it, and they are saved by it.
 */
#pragma once

#include "base/wire.h"
#include "translator/companion/kbuild_options.h"

/* Zeroed, it holds the defaults. */
struct trace_options {
	const char *name;
	bool background; /* output goes to the journal */
	bool check_only; /* end after the translation */
	bool timing, explain_unwind;
	const char *kernel_unwinder; /* one of kernel_unwinder_names; NULL for "auto" */
	u64 ring_size;		     /* bytes for each CPU; rounded up */
	string_list properties;	     /* KEY=VALUE; see settings.h */

	/* Tables to load before the start, beside those of the target and its libraries. */
	string_list preloads; /* -d: paths, or names of kernel modules */
	bool preload_libraries, preload_modules;
	const char *library_path; /* the user's LD_LIBRARY_PATH */

	struct kbuild_options kbuild;
	u64 timeout_ms; /* -T. Only a bundle file needs it, since a script gets a probe. */
};

enum trace_option_type {
	TRACE_OPTION_FLAG,   /* bool */
	TRACE_OPTION_NUMBER, /* u64 */
	TRACE_OPTION_TEXT,   /* const char * */
	TRACE_OPTION_LIST,   /* string_list */
};

enum trace_option_flag {
	TRACE_OPTION_ONCE = 1 << 0, /* does not apply when the trace is armed again */
	TRACE_OPTION_HINT = 1 << 1, /* items that D-Bus cannot carry may be left out */
};

struct trace_option {
	const char *key; /* in Attach() and in saved state, so it never changes */
	enum trace_option_type type;
	size_t offset;
	u32 flags;
};

/* It ends with a NULL key. */
extern const struct trace_option trace_option_table[];

/* NULL if there is none. */
const struct trace_option *trace_option_find(const char *key);
/* The D-Bus signature of its value. */
const char *trace_option_signature(const struct trace_option *option);
bool trace_option_is_set(const struct trace_option *option, const struct trace_options *options);

static inline void *trace_option_field(const struct trace_option *option,
				       const struct trace_options *options)
{
	return (char *)options + option->offset;
}

/* Resets those marked TRACE_OPTION_ONCE. */
void trace_options_forget_once(struct trace_options *options);
/* By key, so that another version can read it. The reader skips keys that it does not know. */
void wire_trace_options(struct wire *wire, struct trace_options *options);
