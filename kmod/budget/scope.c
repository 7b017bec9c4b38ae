// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/scope.h"

#include <linux/cgroup.h>
#include <linux/slab.h>

#include "kmod/base/lane.h"
#include "uapi/tracectl.h"

struct scope {
	struct rcu_head rcu;
	u64 serial;
	u32 count;
	const char *names[]; /* their text follows */
};

int scope_new(const char *text, struct scope **ret, struct reason *why)
{
	static atomic64_t last_serial;
	size_t size = strlen(text) + 1;
	struct scope *scope;
	u32 count = 1;
	char *rest;

	might_sleep();
	for (const char *at = text; *at; at++)
		count += *at == '\n';
	if (count > TC_MAX_SCOPE_NAMES)
		return refuse(why, -E2BIG, "a scope has at most %u units", TC_MAX_SCOPE_NAMES);
	scope = kmalloc(struct_size(scope, names, count) + size, GFP_KERNEL | __GFP_NOWARN);
	if (!scope)
		return -ENOMEM;

	scope->serial = atomic64_inc_return(&last_serial);
	scope->count = count;
	rest = memcpy(&scope->names[count], text, size);
	for (u32 i = 0; i < count; i++)
		scope->names[i] = strsep(&rest, "\n");
	*ret = scope;
	return 0;
}

void scope_free(struct scope *scope)
{
	if (scope)
		kfree_rcu(scope, rcu);
}

/* The groups of the unified hierarchy cannot be renamed. Level 0 is the root, and has no name. */
static const char *name_at(const struct cgroup *cgroup, int level)
{
	const struct cgroup *ancestor = cgroup_ancestor((struct cgroup *)cgroup, level);

	return (__force const char *)READ_ONCE(ancestor->kn->name);
}

static bool is_under_path(const struct cgroup *cgroup, const char *path)
{
	for (int level = 1; *(path += strspn(path, "/")); level++) {
		const char *name = level <= cgroup->level ? name_at(cgroup, level) : "";
		size_t length = strcspn(path, "/");

		if (strlen(name) != length || memcmp(name, path, length) != 0)
			return false;
		path += length;
	}
	return true;
}

/* A template, such as getty@.service, stands for all of its instances. */
static bool is_named(const char *group, const char *unit)
{
	const char *start = unit;

	/* systemd puts an underscore before names that could be the kernel's own. */
	group += *group == '_';
	for (; *unit && *unit == *group; unit++)
		group++;
	if (!*unit)
		return !*group;
	if (unit == start || unit[-1] != '@' || *unit != '.')
		return false;
	group = strrchr(group, '.');
	return group && strcmp(group, unit) == 0;
}

/* The system's units lie in slices. What is below any other unit was named by that unit. */
static bool is_in_unit(const struct cgroup *cgroup, const struct scope *scope)
{
	for (int level = 1; level <= cgroup->level; level++) {
		const char *name = name_at(cgroup, level);
		const char *suffix = strrchr(name, '.');

		for (u32 i = 0; i < scope->count; i++)
			if (is_named(name, scope->names[i]))
				return true;
		if (!suffix || strcmp(suffix, ".slice") != 0)
			break;
	}
	return false;
}

static bool is_inside(const struct cgroup *cgroup, const struct scope *scope)
{
	for (u32 i = 0; i < scope->count; i++)
		if (*scope->names[i] == '/' && is_under_path(cgroup, scope->names[i]))
			return true;
	return is_in_unit(cgroup, scope);
}

bool scope_holds(const struct scope *scope, struct task_struct *task, struct scope_cache *cache)
{
	const struct cgroup *cgroup = rcu_dereference_raw(task->cgroups)->dfl_cgrp;

	assert_on_lane();
	if (cache->cgroup_id != cgroup->kn->id || cache->scope_serial != scope->serial) {
		cache->cgroup_id = cgroup->kn->id;
		cache->scope_serial = scope->serial;
		cache->is_inside = is_inside(cgroup, scope);
		cache->has_seen_outsider |= !cache->is_inside;
	}
	return cache->is_inside;
}
