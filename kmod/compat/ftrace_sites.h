/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Adding many sites to a registered ftrace_ops, and removing them. The caller serialises these
 * calls, and they may sleep, unless they say otherwise.
 */
#pragma once

#include <linux/ftrace.h>

#include "kmod/compat/features.h"

static inline bool is_in_trampoline_of(const struct ftrace_ops *ops, unsigned long address)
{
	return address - ops->trampoline < ops->trampoline_size;
}

/* Frees the filter of an ftrace_ops that is not registered. */
static inline void ftrace_ops_free_filter(struct ftrace_ops *ops)
{
#if HAVE_FTRACE_FREE_FILTER
	ftrace_free_filter(ops);
#else
	ftrace_set_filter(ops, NULL, 0, true);
#endif
}

#if HAVE_FTRACE_SET_FILTER_IPS

struct ftrace_sites {
	struct ftrace_ops ops;
};

/* Adds all or none. */
static inline int ftrace_sites_add(struct ftrace_sites *set, unsigned long *sites, u32 count)
{
	return ftrace_set_filter_ips(&set->ops, sites, count, false, false);
}

/* Some may stay until ftrace_sites_flush(). */
static inline int ftrace_sites_remove(struct ftrace_sites *set, unsigned long *sites, u32 count)
{
	return ftrace_set_filter_ips(&set->ops, sites, count, true, false);
}

/* sentinel is a site that the set always has. */
static inline int ftrace_sites_flush(struct ftrace_sites *set, unsigned long sentinel)
{
	return 0;
}

/* Interrupts are off. Whether address is in a trampoline that ftrace has made for this set alone.
 */
static inline bool ftrace_sites_own_trampoline(const struct ftrace_sites *set,
					       unsigned long address)
{
	return is_in_trampoline_of(&set->ops, address);
}

/* Before interrupts are on again. Keeps that trampoline while the callback sleeps. */
static inline void ftrace_sites_pin(struct ftrace_sites *set)
{
}

/* Any context. */
static inline void ftrace_sites_unpin(struct ftrace_sites *set)
{
}

#else

struct ftrace_sites {
	struct ftrace_ops ops;
	struct hlist_head parts;   /* RCU */
	struct hlist_head retired; /* parts without sites, which are still registered */
	atomic_t pins;
};

int ftrace_sites_add(struct ftrace_sites *set, unsigned long *sites, u32 count);
int ftrace_sites_remove(struct ftrace_sites *set, unsigned long *sites, u32 count);
int ftrace_sites_flush(struct ftrace_sites *set, unsigned long sentinel);
bool ftrace_sites_own_trampoline(const struct ftrace_sites *set, unsigned long address);

static inline void ftrace_sites_pin(struct ftrace_sites *set)
{
	atomic_inc(&set->pins);
}

static inline void ftrace_sites_unpin(struct ftrace_sites *set)
{
	atomic_dec(&set->pins);
}

#endif
