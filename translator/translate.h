/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The translator's entry point: a script and stap's options in, a bundle or diagnostics out. */
#pragma once

#include "translator/bundle/bundle.h"
#include "translator/files/opener.h"

typedef VEC(const char *) string_list;

enum translate_listing {
	LIST_NOTHING,
	LIST_POINTS,		   /* -l; the script's text is the pattern */
	LIST_POINTS_AND_VARIABLES, /* -L */
	LIST_FUNCTIONS,
	LIST_ALIASES,
	LIST_PROBE_TYPES,
};

/* Plain data, so that a client can send it to the daemon. A zeroed struct gives the defaults. */
struct translate_request {
	const char *script_name; /* "<input>" for -e and stdin */
	const char *script;
	size_t script_size;
	string_list extra_scripts; /* -E */
	string_list arguments;
	string_list include_folders; /* -I */
	string_list defines;	     /* -D, as NAME or NAME=VALUE */
	string_list globals;	     /* -G, as NAME=VALUE */
	const char *compatible;	     /* --compatible; or NULL */
	const char *search_path;     /* the user's PATH, for process("name"); or NULL */
	const char *target_path;     /* the program of -c or -x, for a bare `process`; or NULL */
	const char *architecture;    /* from architecture_named(); or NULL for our own. Not sent. */
	const char *library_path; /* LD_LIBRARY_PATH, of -c or with no target; or NULL. Not sent. */
	u32 target_pid;		  /* as the client numbers it, like each id in a probe point */
	u32 client_pid;		  /* of the process that writes the output, for stp_pid() */
	u32 last_pass;		  /* -p1 to -p4 print that pass's result; 0 for all */
	enum translate_listing listing;
	u32 verbosity;
	bool guru, unoptimized, no_warnings, warnings_are_errors;
	bool skip_bad_variables, suppress_handler_errors, suppress_time_limits;
	bool user_runtime;	     /* refuse probes that need the kernel */
	bool called_as_stap;	     /* output has SystemTap's shapes */
	bool hides_unread_globals;   /* --no-global-var-display */
	u32 verbose_passes;	     /* the PASS_BIT() of each that stap reports */
	bool is_timed, has_terminal; /* for stap: -t, and whether stdout is a terminal */
};

void translate_request_serialize(const struct translate_request *request, struct buffer *to);
int translate_request_parse(struct arena *arena, const void *data, size_t size,
			    struct translate_request *ret, struct error *error);

/* What belongs to the process that translates rather than to the request. */
struct translate_host {
	const struct opener *opener; /* for the paths that the request and the script name */
	const char *tapset_folder;
	const char *cache_folder; /* or NULL */
	int kallsyms_fd; /* /proc/kallsyms, opened with privileges; or -1 to open it directly */
	/*
	 * tracefs's available_filter_functions and available_events, opened with privileges; or 0
	 * or less to open them directly. Like kallsyms_fd they are read only to fill the cache.
	 */
	int ftrace_functions_fd, trace_events_fd;
	int kprobe_blacklist_fd; /* likewise, debugfs's kprobes/blacklist */
	/* Or NULL for the running one. If set, `opener` is its own, and -I folders are ours. */
	const struct target_system *system;
	bool is_portable;   /* the result is for other hosts, where inodes and processes differ */
	u32 filesystem_pid; /* a descendant whose files are meant instead of the target's; or 0 */
	/* Gives what pid() does for the client's number, or 0. NULL if the two are the same. */
	u32 (*host_pid)(void *arg, u32 pid);
	void *arg;
};

enum translate_missing { LACKS_FILE = 1 << 0, LACKS_MODULE = 1 << 1 };

struct translate_result {
	struct bundle *bundle;	   /* NULL on failure, for a listing, and before the last pass */
	struct buffer embedded_c;  /* for embedded_c_parse(), from -p4 on; empty if there is none */
	struct buffer output;	   /* for stdout */
	struct buffer diagnostics; /* for stderr, ready to print */
	struct buffer
		wanted; /* a struct build_id for each object whose DWARF was looked for in vain */
	u32 lacks; /* on failure: what is to be probed and is not there, if that may explain it all
		    */
};

/* Returns 0 or a negative errno, and fills ret either way. */
int translate(const struct translate_request *request, const struct translate_host *host,
	      struct translate_result *ret);
void translate_result_release(struct translate_result *result);
