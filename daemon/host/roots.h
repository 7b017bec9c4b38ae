/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Files as other processes see them, outside the daemon's sandbox. Any of this may hang, so it is
 * for workers.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define HOST_PID 1

/* Needs privileges. Returns a descriptor or a negative errno. */
int root_of_process(pid_t pid);
/* As direct_opener does, except that neither ".." nor a link leads out of root. */
int root_open(int root, const char *path);
/* Both in one, for the host. */
int host_open(const char *path);

/* True if nobody but root could have written the file. */
bool file_is_root_only(int fd);
bool file_is_elf(int fd);
