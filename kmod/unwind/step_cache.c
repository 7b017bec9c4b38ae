// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/step_cache.h"

#include "kmod/base/shared_resource.h"
#include "kmod/hooks/online_cpus.h"

DEFINE_PER_CPU(struct cpu_step_cache, cpu_step_cache);

static struct cpu_buffers buffers =
	CPU_BUFFERS_INIT(cpu_step_cache.steps, sizeof(struct tc_step_cache));

static int alloc_caches(struct reason *why)
{
	return cpu_buffers_alloc(&buffers);
}

static void free_caches(void)
{
	cpu_buffers_free(&buffers);
}

static DEFINE_SHARED(caches, alloc_caches, free_caches);

int step_caches_acquire(void)
{
	might_sleep();
	return shared_acquire(&caches, NULL);
}

void step_caches_release(void)
{
	shared_release(&caches);
}

void step_cache_clear(struct cpu_step_cache *cache, int generation)
{
	memset(cache->steps, 0, sizeof(*cache->steps));
	cache->generation = generation;
}
