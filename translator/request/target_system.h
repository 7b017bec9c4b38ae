/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system that a script is translated for: this one, or what -r, -a and --sysroot describe. */
#pragma once

#include "translator/object/locate/kernel_files.h"
#include "translator/request/request.h"

struct target_system {
	struct arena arena;
	const char *architecture;
	struct kernel_id kernel; /* no build-id if the kernel is not running and has no vmlinux */
	const char *root;	 /* absolute; NULL for ours */
	const char *build_tree;	 /* of -r DIR: absolute, and never under the root; or NULL */
	bool is_live;		 /* /proc and /sys describe it */
	int root_fd;
	struct opener opener; /* for its files */
};

/* Each of root, release and architecture may be NULL. release may be a build tree's path. */
int target_system_new(const char *root, const char *release, const char *architecture,
		      struct target_system **ret, struct error *error);
void target_system_free(struct target_system *system);
DEFINE_CLEANUP(struct target_system *, target_system_free)

/* The releases that have a folder in the root's /lib/modules, sorted. */
string_list target_system_releases(struct arena *arena, const char *root);

/*
 * Fills an empty buffer with the .config of the system's kernel, which has that release. system is
 * NULL for ours. Returns whether there is one.
 */
bool target_system_read_config(const struct target_system *system, const char *release,
			       struct buffer *to);

/* Whether its kernel is the one that is running, wherever its files lie. */
bool target_system_is_running(const struct target_system *system);

/* A path on this machine, as the system itself would spell it. system may be NULL. */
const char *target_system_own_path(const struct target_system *system, const char *path);

/*
 * The folder that kbuild takes as KDIR, as a path on this machine without links, in the system's
 * arena. NULL if there is none.
 */
const char *target_system_headers(struct target_system *system);
