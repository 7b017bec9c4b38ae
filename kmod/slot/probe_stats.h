/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The counters of one probe, as the script names it. All of its sites share them, and they outlast
 * the sites, so a module that comes back goes on counting where it left off.
 */
#pragma once

#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/percpu.h>

#include "kmod/budget/cpu_meter.h"
#include "uapi/tracectl.h"

struct slot;

struct counters {
	struct tc_context *context; /* the slot's, for this CPU */
	u64 runs;		    /* those that then lost their lock or their output too */
	struct cpu_meter meter;
	u64 errors;
	atomic64_t lost[TC_LOSS_COUNT];
};

/* Only this much is spent on a CPU that has never been online. */
struct probe_stats_cpu {
	struct counters *counters;
};

struct probe_stats {
	struct probe_stats_cpu __percpu *cpus;
	struct hlist_node node;
	struct probe_stats *next; /* in order of creation */
	char name[];
};

/*
 * Entries are added under the slot's sites_lock and that of its lanes, and never removed, so
 * readers need no lock.
 */
struct probe_list {
	struct probe_stats *first, *last;
	u32 count;
	DECLARE_HASHTABLE(by_name, 7);
};

/* May sleep. Finds or makes it; NULL without memory. */
struct probe_stats *probe_stats_get(struct slot *slot, const char *name);
/* Under the lock of the slot's lanes. */
int probe_list_add_cpu(struct slot *slot, unsigned int cpu);
void probe_list_release(struct probe_list *probes);

static inline struct probe_stats *probe_stats_first(const struct probe_list *probes)
{
	return smp_load_acquire(&probes->first);
}

static inline struct probe_stats *probe_stats_next(const struct probe_stats *stats)
{
	return smp_load_acquire(&stats->next);
}

void probe_stats_describe(const struct probe_stats *stats, struct tc_probe_stats *ret);
/* Adds the sums over all probes to info. */
void probe_list_total(const struct probe_list *probes, struct tc_slot_info *info);
