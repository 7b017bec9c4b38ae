// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/probe_stats.h"

#include <linux/slab.h>
#include <linux/stringhash.h>

#include "kmod/compat/slab.h"
#include "kmod/slot/slot.h"

/* Whole cache lines, so that CPUs share none. */
#define COUNTERS_SIZE L1_CACHE_ALIGN(sizeof(struct counters))

static struct probe_stats *find(struct probe_list *probes, const char *name, u32 hash)
{
	struct probe_stats *stats;

	hash_for_each_possible(probes->by_name, stats, node, hash)
		if (strcmp(stats->name, name) == 0)
			return stats;
	return NULL;
}

static int add_counters(struct slot *slot, struct probe_stats *stats, unsigned int cpu)
{
	struct counters **own = &per_cpu_ptr(stats->cpus, cpu)->counters, *counters;
	struct tc_context *context = per_cpu_ptr(slot->cpus, cpu)->context;

	lockdep_assert_held(&slot->lanes.lock);
	if (*own || !context)
		return 0;
	counters = kzalloc_node(COUNTERS_SIZE, GFP_SLOT, cpu_to_node(cpu));
	if (!counters)
		return -ENOMEM;
	tc_quota_force(&slot->quota, tc_alloc_size(COUNTERS_SIZE));
	counters->context = context;
	smp_store_release(own, counters);
	return 0;
}

int probe_list_add_cpu(struct slot *slot, unsigned int cpu)
{
	int err = 0;

	for (struct probe_stats *at = slot->probes.first; at && !err; at = at->next)
		err = add_counters(slot, at, cpu);
	return err;
}

static void probe_stats_free(struct probe_stats *stats)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (stats->cpus)
			kfree(per_cpu_ptr(stats->cpus, cpu)->counters);
	free_percpu(stats->cpus);
	kfree(stats);
}

/* It is charged beyond the limits, which the caller's site then finds exceeded. */
static struct probe_stats *create(struct slot *slot, const char *name, u32 hash)
{
	struct probe_list *probes = &slot->probes;
	struct probe_stats **end = probes->last ? &probes->last->next : &probes->first;
	struct probe_stats *stats;
	size_t size = struct_size(stats, name, strlen(name) + 1);
	int cpu, err;

	stats = kzalloc(size, GFP_SLOT);
	if (!stats)
		return NULL;
	memcpy(stats->name, name, strlen(name));
	stats->cpus = alloc_percpu(struct probe_stats_cpu);
	err = stats->cpus ? 0 : -ENOMEM;

	mutex_lock(&slot->lanes.lock);
	for_each_possible_cpu(cpu)
		err = err ?: add_counters(slot, stats, cpu);
	if (!err)
		smp_store_release(end, stats);
	mutex_unlock(&slot->lanes.lock);
	if (err) {
		probe_stats_free(stats);
		return NULL;
	}

	tc_quota_force(&slot->quota,
		       kmalloc_size_roundup(size) + percpu_bytes(struct probe_stats_cpu));
	hash_add(probes->by_name, &stats->node, hash);
	probes->last = stats;
	probes->count++;
	return stats;
}

struct probe_stats *probe_stats_get(struct slot *slot, const char *name)
{
	u32 hash = full_name_hash(NULL, name, strlen(name));
	struct probe_stats *stats = find(&slot->probes, name, hash);

	lockdep_assert_held(&slot->sites_lock);
	if (stats)
		return stats;
	if (slot->probes.count < TC_MAX_PROBE_STATS)
		return create(slot, name, hash);
	return slot->probes.count > TC_MAX_PROBE_STATS ? slot->probes.last :
							 create(slot, TC_OTHER_PROBES, 0);
}

void probe_list_release(struct probe_list *probes)
{
	struct probe_stats *stats;

	while ((stats = probes->first)) {
		probes->first = stats->next;
		probe_stats_free(stats);
	}
}

static void add_cpu(struct tc_probe_stats *sum, const struct counters *cpu)
{
	u64 lost[TC_LOSS_COUNT], runs;

	/* A run is counted before its loss, so it is read after. */
	for (u32 i = 0; i < TC_LOSS_COUNT; i++) {
		lost[i] = atomic64_read_acquire(&cpu->lost[i]);
		sum->lost[i] += lost[i];
	}
	runs = READ_ONCE(cpu->runs);
	sum->handled += runs - min(runs, lost[TC_LOSS_RING] + lost[TC_LOSS_LOCK]);
	sum->errors += READ_ONCE(cpu->errors);
	sum->cpu_ns += READ_ONCE(cpu->meter.total_ns);
}

static void add_probe_stats(struct tc_probe_stats *sum, const struct probe_stats *stats)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		const struct counters *counters =
			smp_load_acquire(&per_cpu_ptr(stats->cpus, cpu)->counters);

		if (counters)
			add_cpu(sum, counters);
	}
	cond_resched();
}

void probe_stats_describe(const struct probe_stats *stats, struct tc_probe_stats *ret)
{
	memset(ret, 0, sizeof(*ret));
	strscpy(ret->name, stats->name, sizeof(ret->name));
	add_probe_stats(ret, stats);
}

void probe_list_total(const struct probe_list *probes, struct tc_slot_info *info)
{
	struct tc_probe_stats sum = {};

	for (struct probe_stats *at = probe_stats_first(probes); at; at = probe_stats_next(at))
		add_probe_stats(&sum, at);
	info->hits = sum.handled + sum.lost[TC_LOSS_RING] + sum.lost[TC_LOSS_LOCK];
	info->skipped_reentry = sum.lost[TC_LOSS_REENTRY];
	info->skipped_lock = sum.lost[TC_LOSS_LOCK];
	info->skipped_budget = sum.lost[TC_LOSS_BUDGET];
	info->missed_returns = sum.lost[TC_LOSS_RETURN];
	info->cpu_ns = sum.cpu_ns;
}
