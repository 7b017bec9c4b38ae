/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A set of functions at whose entries ftrace calls us. The caller serialises; all calls may sleep.
 *
 * An empty ftrace filter means every function, and unregistering waits for every task to schedule.
 * So a filter always holds a sentinel, a function that does nothing, and stays registered from
 * its first use. A callback may still run just after its address has been removed.
 *
 * While a filter has sites it is permanent, so that kernel.ftrace_enabled cannot silence it unseen.
 */
#pragma once

#include "kmod/compat/ftrace.h"
#include "kmod/compat/ftrace_sites.h"

struct ftrace_filter {
	struct ftrace_sites sites;
	void (*sentinel)(void);
	bool is_registered;
	u32 holds; /* one for each site, and those of ftrace_filter_hold() */
};

#define FTRACE_FILTER_INIT(callback, sentinel_function)                              \
	{                                                                            \
		.sites.ops = { .func = (callback), .flags = FTRACE_CALLBACK_FLAGS }, \
		.sentinel = (sentinel_function)                                      \
	}

/* Returns 0 if ftrace has a site at that address, and -EINVAL if not. */
int ftrace_filter_try_site(unsigned long site);

/* Adds all or none. -EBUSY if kernel.ftrace_enabled is 0. */
int ftrace_filter_add(struct ftrace_filter *filter, unsigned long *sites, u32 count);
/* One or more removals end with a flush, before anything is added. */
void ftrace_filter_remove(struct ftrace_filter *filter, unsigned long *sites, u32 count);
void ftrace_filter_flush(struct ftrace_filter *filter);
/* Keeps ftrace switched on as that many sites would, and fails likewise. */
int ftrace_filter_hold(struct ftrace_filter *filter, u32 count);
void ftrace_filter_unhold(struct ftrace_filter *filter, u32 count);
void ftrace_filter_release(struct ftrace_filter *filter);

void sentinel_for_hooks(void);
void sentinel_for_functions(void);
void sentinel_for_returns(void);
void sentinel_for_kprobes(void);
