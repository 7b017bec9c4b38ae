/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one translation's resolvers share. */
#pragma once

#include "base/table.h"
#include "translator/object/elf/kallsyms.h"
#include "translator/object/locate/kernel_files.h"
#include "translator/probes/probes.h"

/* Work that is done once, on first use. Its failure is remembered too. */
struct once {
	bool is_done;
	int result;
	const char *message;
};

struct compiled_headers {
	const char *names;
	struct binary *binary; /* NULL if they could not be compiled */
};

struct cleanup {
	void (*release)(void *arg);
	void *arg;
};

struct probes {
	const struct translate_request *request;
	const struct translate_host *host;
	struct arena arena;
	VEC(struct cleanup) cleanups;
	struct table fetches, builtin_names;
	struct table direct_calls; /* direct_calls.c's, by binary */
	struct probe_scope *empty_scope;
	string_list warnings;
	bool has_unknown_group; /* print.c has warned of it */
	VEC(struct entry_value_saver) savers;
	probe_programs programs;
	struct replaced_files *replaced_files; /* container.c's */

	struct kernel_id kernel_id;
	const char *kernel_banner; /* /proc/version, once it has been needed */
	struct binary *kernel;
	struct table modules, files; /* struct binary, by name and by path */
	VEC(struct binary *) binaries;
	VEC(struct compiled_headers) headers;

	const struct probe_type *long_type;

	struct buffer trace_events, ftrace_functions;
	struct kallsyms module_symbols;
};

/* probes_free() calls these, the last one first, while the arena is still there. */
void probes_add_cleanup(struct probes *probes, void (*release)(void *arg), void *arg);

/* Records the outcome, and returns result. */
int once_record(struct probes *probes, struct once *once, int result, const struct error *error);
int once_replay(const struct once *once, struct error *error);

/* Both append a whole file, or return a negative errno. */
int session_read_file(struct probes *probes, const char *path, struct buffer *to);
/* From fd if the host has passed one, and else from path. */
int session_read_privileged(struct probes *probes, int fd, const char *path, struct buffer *to);

bool is_glob(const char *pattern);
/* A name always matches itself, whatever characters it has. */
bool glob_matches(const char *pattern, const char *name);
/* The pattern may leave out leading folders. */
bool path_matches(const char *pattern, const char *path);
