// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/step_cache.h"

#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/slab.h>

DEFINE_PER_CPU(struct step_cache, step_cache);
atomic_t step_generation;

static DEFINE_MUTEX(users_lock);
static u32 users;

static void free_caches(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(step_cache, cpu).steps);
		per_cpu(step_cache, cpu).steps = NULL;
	}
}

static int alloc_caches(void)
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

int step_caches_acquire(void)
{
	int err;

	mutex_lock(&users_lock);
	err = users ? 0 : alloc_caches();
	if (!err)
		users++;
	mutex_unlock(&users_lock);
	return err;
}

void step_caches_release(void)
{
	mutex_lock(&users_lock);
	if (!--users)
		free_caches();
	mutex_unlock(&users_lock);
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
