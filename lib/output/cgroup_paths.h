/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The paths of control groups by their ids, which are inode numbers in the unified hierarchy. */
#pragma once

#include "base/table.h"
#include "runtime/platform.h"

/* Zeroed, it is ready for use. */
struct cgroup_paths {
	struct table paths;
	u64 next_scan_ns;
};

/* "/system.slice/cron.service", or NULL if the group has gone. It lasts until the next call. */
const char *cgroup_paths_get(struct cgroup_paths *cgroups, u64 id);
void cgroup_paths_release(struct cgroup_paths *cgroups);
