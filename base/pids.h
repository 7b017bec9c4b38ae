/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process has a number in each PID namespace that holds it, and /proc shows those of one. */
#pragma once

#include <sys/types.h>

/* Returns a descriptor or a negative errno. */
int pidfd_of(pid_t pid);
/* The number that /proc has for it; 0 if there is none, or fd is negative. */
pid_t pid_of_pidfd(int fd);
/* Likewise for a process of our own namespace, which need not be /proc's. pid if there is none. */
pid_t pid_in_proc(pid_t pid);
/* Of "/proc/PID/REST": returns PID and points to REST. Otherwise 0. */
pid_t pid_in_path(const char *path, const char **ret_rest);
