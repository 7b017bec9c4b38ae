/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a translation needs of /proc/PID, opened while its worker still has privileges. This may
 * hang.
 */
#pragma once

#include <sys/types.h>

#include "base/table.h"

/* Zeroed, it has nothing. It lasts as long as the worker. */
struct process_files {
	struct table fds; /* by their names under /proc/PID */
};

void process_files_open_all(struct process_files *files, pid_t pid);
/* name is such as "maps" or "root/usr/lib". -EACCES if it takes privileges, or is none of those. */
int process_files_open(const struct process_files *files, const char *name);
