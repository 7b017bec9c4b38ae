// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/scope.h"

#include <linux/cgroup.h>

/* The groups of the unified hierarchy cannot be renamed. Level 0 is the root, and has no name. */
static const char *name_at(const struct cgroup *cgroup, int level)
{
	return (__force const char *)READ_ONCE(cgroup->ancestors[level]->kn->name);
}

static bool is_under_path(const struct cgroup *cgroup, const char *path)
{
	for (int level = 1; *(path += strspn(path, "/")); level++) {
		size_t length = strcspn(path, "/");

		if (level > cgroup->level || strlen(name_at(cgroup, level)) != length ||
		    memcmp(name_at(cgroup, level), path, length) != 0)
			return false;
		path += length;
	}
	return true;
}

/* The system's units lie in slices. What is below any other unit was named by that unit. */
static bool is_in_unit(const struct cgroup *cgroup, const char *unit)
{
	for (int level = 1; level <= cgroup->level; level++) {
		const char *name = name_at(cgroup, level);
		const char *suffix = strrchr(name, '.');

		/* systemd puts an underscore before names that could be the kernel's own. */
		if (strcmp(name + (*name == '_'), unit) == 0)
			return true;
		if (!suffix || strcmp(suffix, ".slice") != 0)
			break;
	}
	return false;
}

bool scope_holds(const char *scope, struct task_struct *task, struct scope_cache *cache)
{
	const struct cgroup *cgroup = rcu_dereference_raw(task->cgroups)->dfl_cgrp;

	if (cache->cgroup_id != cgroup->kn->id) {
		cache->cgroup_id = cgroup->kn->id;
		cache->is_inside =
			*scope == '/' ? is_under_path(cgroup, scope) : is_in_unit(cgroup, scope);
	}
	return cache->is_inside;
}
