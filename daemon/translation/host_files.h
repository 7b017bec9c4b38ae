/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the translator's files on the host, for a trace that has no client to do that. */
#pragma once

#include "daemon/host/watches.h"
#include "daemon/worker/worker.h"

/* Zeroed but for the first three fields. */
struct host_files {
	struct workers *workers;
	void (*opened)(void *arg, int fd); /* a descriptor to keep, or a negative errno */
	void *arg;

	struct job *job; /* NULL unless one is being opened */
	u64 since_ns;
	struct arena arena;
	path_state_list paths; /* all that were asked for, outside /proc */
};

/* One at a time. It leads to opened(), unless it is cancelled. */
void host_files_open(struct host_files *files, const char *path);
void host_files_cancel(struct host_files *files);
void host_files_release(struct host_files *files);
