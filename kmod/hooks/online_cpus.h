/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory for each CPU that has been online. Virtual machines often allow for hundreds more. */
#pragma once

#include <linux/list.h>
#include <linux/percpu.h>

struct cpu_watcher {
	/*
	 * May sleep, with CPU hotplug locked. Called for each CPU that is online, and before each
	 * comes online, perhaps again. A failure then keeps it offline.
	 */
	int (*prepare)(struct cpu_watcher *watcher, unsigned int cpu);
	struct hlist_node node;
};

/* All of these may sleep. */
int online_cpus_init(void);
void online_cpus_exit(void);

int cpu_watcher_start(struct cpu_watcher *watcher);
/* Also if it has failed to start, or never has. */
void cpu_watcher_stop(struct cpu_watcher *watcher);

/* A zeroed buffer on each CPU, which all slots share. They count towards the limit of all. */
struct cpu_buffers {
	void *__percpu *pointers;
	size_t size;
	struct cpu_watcher watcher;
};

#define CPU_BUFFERS_INIT(percpu_pointer, bytes)                                  \
	{                                                                        \
		.pointers = (void *__percpu *)&(percpu_pointer), .size = (bytes) \
	}

int cpu_buffers_alloc(struct cpu_buffers *buffers);
void cpu_buffers_free(struct cpu_buffers *buffers);
