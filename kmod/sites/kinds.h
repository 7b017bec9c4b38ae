/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of site, and what they need of each other. */
#pragma once

#include "kmod/slot/hit.h"

extern const struct site_kind function_site_kind, return_site_kind, kprobe_site_kind;
extern const struct site_kind tracepoint_site_kind, timer_site_kind, profile_site_kind;
extern const struct site_kind uprobe_site_kind, procfs_site_kind, existing_processes_site_kind;
extern const struct site_kind perf_site_kind, counter_site_kind, watch_site_kind;
extern const struct site_kind netfilter_site_kind;

/* function.c: entries of kernel functions, on which return sites build. */
struct function_site {
	struct site site;
	unsigned long ip; /* of the function's ftrace site */
	struct hlist_node node;
	struct function *function;
};

/* A function's own struct, and its entry in ftrace's filter. */
#define FUNCTION_MEMORY 128

int function_site_arm(struct site *site, struct reason *why);
void function_site_disarm(struct site *site);
int function_sites_finish_arming(struct reason *why);
void function_sites_finish_disarming(void);
/* Under kernel_code_lock. For a site that ftrace serves in another way: keeps it switched on. */
int ftrace_hold(const struct site *site, struct reason *why);
void ftrace_unhold(void);
void function_sites_init(void);
void function_sites_exit(void);

/* return.c */
/* Between lane_enter() and lane_leave(), at the entry of the site's function. */
void return_site_entered(const struct site *site, const struct hit *hit, struct lane_guard guard);
/* On a lane, at the entry of a function that has no site, such as the sentinel. */
void return_sentinel_entered(const struct hit *hit);
/* Under kernel_code_lock. Known once the site has been armed. */
bool return_site_is_called_by_hook(const struct site *site);
/* May sleep. The slot's sites are disarmed, and none of their handlers is running. */
void return_hooks_free(struct slot *slot);

/* watch.c */
u64 watched_address(const struct tc_watch_settings *settings);

/* timer.c */
int timer_sites_init(void);
void timer_sites_exit(void);

/* uprobe.c */
bool uprobe_site_is_in(const struct site *site, struct file *file);

/* user_calls.c: may sleep. The slot's sites are disarmed, and none of their handlers is running. */
void user_calls_free(struct slot *slot);
