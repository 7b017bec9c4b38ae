// SPDX-License-Identifier: GPL-2.0-or-later
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "lib/output/cgroup_paths.h"

/* Anyone may be able to make groups, so scanning gets a bounded share of the time. */
#define PAUSE_PER_SCAN 20

static void scan(struct cgroup_paths *cgroups)
{
	char unified[] = "/sys/fs/cgroup", hybrid[] = "/sys/fs/cgroup/unified";
	char *roots[] = { access(hybrid, F_OK) ? unified : hybrid, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	const FTSENT *entry;

	if (!walk)
		return;
	table_release(&cgroups->paths, free);
	while ((entry = fts_read(walk))) {
		const char *path = entry->fts_path + strlen(roots[0]);
		u64 id = entry->fts_ino;

		if (entry->fts_info == FTS_D)
			free(table_put(&cgroups->paths, &id, sizeof(id),
				       xstrdup(*path ? path : "/")));
	}
	fts_close(walk);
}

const char *cgroup_paths_get(struct cgroup_paths *cgroups, u64 id)
{
	const char *path = table_get(&cgroups->paths, &id, sizeof(id));
	u64 started_ns = tc_clock_ns();

	if (path || started_ns < cgroups->next_scan_ns)
		return path;
	scan(cgroups);
	cgroups->next_scan_ns = started_ns + (tc_clock_ns() - started_ns) * PAUSE_PER_SCAN;
	return table_get(&cgroups->paths, &id, sizeof(id));
}

void cgroup_paths_release(struct cgroup_paths *cgroups)
{
	table_release(&cgroups->paths, free);
}
