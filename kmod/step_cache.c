// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/step_cache.h"

#include <linux/mm.h>
#include <linux/slab.h>

#include "kmod/shared.h"

DEFINE_PER_CPU(struct step_cache, step_cache);
atomic_t step_generation;

static void free_caches(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(step_cache, cpu).steps);
		per_cpu(step_cache, cpu).steps = NULL;
	}
}

static int alloc_caches(struct reason *why)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		per_cpu(step_cache, cpu).steps =
			kvzalloc_node(sizeof(struct tc_steps), GFP_KERNEL, cpu_to_node(cpu));
		if (!per_cpu(step_cache, cpu).steps) {
			free_caches();
			return -ENOMEM;
		}
	}
	return 0;
}

static DEFINE_SHARED(caches, alloc_caches, free_caches);

int step_caches_acquire(void)
{
	return shared_acquire(&caches, NULL);
}

void step_caches_release(void)
{
	shared_release(&caches);
}

void step_caches_forget(void)
{
	/* Pairs with cached_steps(): a walk that sees the new generation sees the change. */
	smp_mb__before_atomic();
	atomic_inc(&step_generation);
}

void step_cache_clear(struct step_cache *cache, int generation)
{
	memset(cache->steps, 0, sizeof(*cache->steps));
	cache->generation = generation;
}
