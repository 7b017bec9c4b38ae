/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line of `tracectl attach`, which is stap's. */
#pragma once

#include "lib/config/options.h"
#include "lib/config/settings.h"

/* Zeroed, it holds the defaults. Texts point into argv. */
struct attach_options {
	struct arena arena;
	/* The script's text is set only if the command line holds it. */
	struct translate_request request;
	const char *script_path; /* "-" for stdin */

	const char *command;
	const char *output_path;
	u64 rotate_bytes;   /* 0 for no rotation */
	u32 rotate_files;   /* 0 keeps all */
	bool is_bulk;	    /* -b */
	u32 namespaces_pid; /* --target-namespaces; or 0 */

	const char *sysroot;
	string_list releases; /* -r; only `tracectl build` takes several */
	bool append;
	const char *system_path; /* --sysenv PATH */

	struct trace_options trace;
	struct trace_settings settings; /* what trace.properties come to */
	bool flight_recorder;
	bool checks_config, is_example, cleans_cache;
	bool wants_help, wants_version;
};

/* argv[0] is the verb. Release the options whether or not this succeeds. */
int attach_options_parse(struct attach_options *options, int argc, char **argv,
			 struct error *error);
void attach_options_release(struct attach_options *options);
void attach_options_print_help(void);

/* False for a listing and for -p1 to -p4. */
static inline bool attach_options_run_script(const struct attach_options *options)
{
	return !options->request.listing && !options->request.last_pass;
}

/* The text of a probe that carries out -T. */
static inline const char *timeout_probe(struct attach_options *options)
{
	return arena_printf(&options->arena, "probe timer.ms(%llu) { exit() }",
			    options->trace.timeout_ms);
}

/* Reads a decimal number from low to high, or says that what is not one. */
int parse_number(const char *what, const char *text, u64 low, u64 high, u64 *ret,
		 struct error *error);
