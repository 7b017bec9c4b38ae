/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A callback of the module's own on one of the kernel's tracepoints, there while it has users. */
#pragma once

#include "kmod/base/reason.h"

struct module;

struct tracepoint_hook {
	const char *name; /* compat/assumption_table.h states its parameters */
	void *callback;	  /* its first parameter is data */
	void *data;

	struct tracepoint *tracepoint;
	u32 users;
};

/* All may sleep. */

/* In the module, which the caller keeps loaded; with NULL, in the kernel. NULL if there is none. */
struct tracepoint *tracepoint_find(const struct module *module, const char *name);

int tracepoint_hook_get(struct tracepoint_hook *hook, struct reason *why);
/* The callback may still be running afterwards, until tracepoint_synchronize_unregister(). */
void tracepoint_hook_put(struct tracepoint_hook *hook);
void tracepoint_hooks_exit(void);
