/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a user asks of the translator: a script, and stap's options. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "runtime/platform.h"

/* The version of SystemTap whose language this is, unless --compatible says otherwise. */
#define SYSTEMTAP_VERSION "5.1"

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
