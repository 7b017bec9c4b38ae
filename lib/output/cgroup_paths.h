/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The paths of control groups by their ids, which are inode numbers in the unified hierarchy. */
#pragma once

#include "base/table.h"
#include "runtime/platform.h"

/* Zeroed, it is ready for use. */
struct cgroups {
	struct table paths;
	u64 next_scan_ns;
};

/* "/system.slice/cron.service", or NULL if the group has gone. It lasts until the next call. */
const char *cgroups_path(struct cgroups *cgroups, u64 id);
void cgroups_release(struct cgroups *cgroups);
