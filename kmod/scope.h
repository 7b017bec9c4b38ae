/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The control group to which a slot is confined. It goes by name, so it need not exist yet, and a
 * service that restarts in a new group is traced from its first event.
 */
#pragma once

#include <linux/types.h>

struct task_struct;

/* A lane's last verdict. */
struct scope_cache {
	u64 cgroup_id;
	bool is_inside;
};

/* On a lane. scope is as TC_ATTR_SCOPE says. */
bool scope_holds(const char *scope, struct task_struct *task, struct scope_cache *cache);
