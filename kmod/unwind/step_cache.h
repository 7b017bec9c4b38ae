/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each CPU's step cache. All slots share it, for kernel and user stacks alike. */
#pragma once

#include <linux/percpu.h>

#include "kmod/base/lane.h"
#include "kmod/maps/object.h"
#include "runtime/stack/step_cache.h"

struct cpu_step_cache {
	struct tc_step_cache *steps;
	int generation;
};

DECLARE_PER_CPU(struct cpu_step_cache, cpu_step_cache);

/* May sleep. Users are counted. */
int step_caches_acquire(void);
void step_caches_release(void);

void step_cache_clear(struct cpu_step_cache *cache, int generation);

/* On a CPU's lane, before the walk looks at any table. */
static __always_inline struct tc_step_cache *cached_steps(void)
{
	struct cpu_step_cache *cache = raw_cpu_ptr(&cpu_step_cache);
	int generation = atomic_read_acquire(&maps_generation);

	assert_on_lane();
	if (unlikely(cache->generation != generation))
		step_cache_clear(cache, generation);
	return cache->steps;
}
