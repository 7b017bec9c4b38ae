/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The control groups to which a slot is confined. They go by name, so they need not exist yet, and
 * a service that restarts in a new group is traced from its first event.
 */
#pragma once

#include <linux/types.h>

#include "kmod/base/reason.h"

struct scope;
struct task_struct;

/* A lane's last verdict. */
struct scope_cache {
	u64 scope_serial, cgroup_id;
	bool is_inside;
	bool has_seen_outsider;
};

/* May sleep. text is as TC_ATTR_SCOPE says. */
int scope_new(const char *text, struct scope **ret, struct reason *why);
/* Accepts NULL. Handlers may still be using it. */
void scope_free(struct scope *scope);

/* On a lane. */
bool scope_holds(const struct scope *scope, struct task_struct *task, struct scope_cache *cache);
