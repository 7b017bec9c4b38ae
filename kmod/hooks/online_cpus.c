// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/online_cpus.h"

#include <linux/cpuhotplug.h>
#include <linux/slab.h>

#include "kmod/base/quota.h"

static enum cpuhp_state hotplug_state;

static int prepare_cpu(unsigned int cpu, struct hlist_node *node)
{
	struct cpu_watcher *watcher = hlist_entry(node, struct cpu_watcher, node);

	return watcher->prepare(watcher, cpu);
}

int online_cpus_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "tracectl:prepare", prepare_cpu,
					    NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void online_cpus_exit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}

int cpu_watcher_start(struct cpu_watcher *watcher)
{
	might_sleep();
	INIT_HLIST_NODE(&watcher->node);
	return cpuhp_state_add_instance(hotplug_state, &watcher->node);
}

void cpu_watcher_stop(struct cpu_watcher *watcher)
{
	might_sleep();
	if (!hlist_unhashed(&watcher->node))
		cpuhp_state_remove_instance_nocalls(hotplug_state, &watcher->node);
	INIT_HLIST_NODE(&watcher->node);
}

static int alloc_buffer(struct cpu_watcher *watcher, unsigned int cpu)
{
	struct cpu_buffers *buffers = container_of(watcher, struct cpu_buffers, watcher);
	void **pointer = per_cpu_ptr(buffers->pointers, cpu);

	if (*pointer)
		return 0;
	*pointer = kvzalloc_node(buffers->size, GFP_KERNEL, cpu_to_node(cpu));
	if (!*pointer)
		return -ENOMEM;
	tc_quota_force(&all_slots_quota, buffers->size);
	return 0;
}

int cpu_buffers_alloc(struct cpu_buffers *buffers)
{
	int err;

	buffers->watcher.prepare = alloc_buffer;
	err = cpu_watcher_start(&buffers->watcher);
	if (err)
		cpu_buffers_free(buffers);
	return err;
}

void cpu_buffers_free(struct cpu_buffers *buffers)
{
	int cpu;

	cpu_watcher_stop(&buffers->watcher);
	for_each_possible_cpu(cpu) {
		void **pointer = per_cpu_ptr(buffers->pointers, cpu);

		if (*pointer)
			tc_quota_uncharge(&all_slots_quota, buffers->size);
		kvfree(*pointer);
		*pointer = NULL;
	}
}
