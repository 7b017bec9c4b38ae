/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the process that translates provides: access to files, the tapset and the cache. */
#pragma once

#include "runtime/platform.h"
#include "translator/files/opener.h"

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
