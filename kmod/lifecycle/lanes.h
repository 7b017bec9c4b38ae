/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving a slot a lane, with its ring and its counters, for each CPU that is or comes online. */
#pragma once

#include <linux/mutex.h>

#include "kmod/hooks/online_cpus.h"
#include "runtime/abi/ring.h"

struct slot;

struct lanes {
	struct mutex lock; /* held while one is added, or something is added to each */
	struct cpu_watcher watcher;
	bool are_made; /* a CPU that comes from now on gets its lane even beyond the limits */
	bool lack_rings;
};

static inline u32 lane_count(void)
{
	return TC_LANES(nr_cpu_ids);
}

/* All of these may sleep. */

/* Needs the program. Returns what runtime/quota.h does. */
int lanes_create(struct slot *slot);
/* Tries again to give rings to the lanes that came while the slot was at its memory limit. */
void lanes_add_missing_rings(struct slot *slot);
/* Before the program is freed. */
void lanes_release(struct slot *slot);

/* What a lane lacks beyond the limits, it has to take all the same. NULL with *err set. */
void *lane_alloc(struct slot *slot, size_t size, int *err);
