// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/compat/kretprobes.h"

#include <linux/cpu.h>
#include <linux/slab.h>

#include "kmod/base/shared_resource.h"
#include "kmod/compat/features.h"

static int charge(struct charged_kretprobe *self, size_t bytes, struct reason *why)
{
	int err = quota_charge(self->quota, bytes, why);

	if (!err)
		self->charged += bytes;
	return err;
}

static int register_probe(struct charged_kretprobe *self, u32 calls, struct reason *why)
{
	int err;

	self->probe.maxactive = calls;
	err = register_kretprobe(&self->probe);
	return err ? refuse(why, err, "the kernel gives no return probe (error %d)", err) : 0;
}

#if HAVE_RETHOOK_OBJPOOL
/*
 * An objpool gives every possible CPU a ring with room for all of its objects, of a page at least.
 * So the probe is registered with one object, and its pool is then laid out anew, in the same form
 * but with empty stand-ins for the rings of offline CPUs. A CPU gets its ring before it comes
 * online. Only the kernel takes objects, gives them back and frees the pool, which calls in flight
 * may keep for longer than this module is loaded.
 */
struct stand_in {
	u8 ring[sizeof(struct objpool_slot)];
	struct rcu_head rcu;
};

static enum cpuhp_state hotplug_state;

static size_t ring_size(u32 capacity)
{
	return sizeof(struct objpool_slot) + capacity * sizeof(void *);
}

static struct objpool_slot *ring_new(u32 capacity, size_t extra)
{
	struct objpool_slot *ring = kvzalloc(ring_size(capacity) + extra, GFP_KERNEL);

	if (ring)
		ring->mask = capacity - 1;
	return ring;
}

static int cpu_is_coming(unsigned int cpu, struct hlist_node *node)
{
	struct charged_kretprobe *self = hlist_entry(node, struct charged_kretprobe, hotplug_node);
	struct objpool_head *pool = &self->probe.rh->pool;
	struct objpool_slot *ring, *old = pool->cpu_slots[cpu];

	if (old->mask)
		return 0;
	ring = ring_new(pool->capacity, 0);
	if (!ring)
		return -ENOMEM;
	/* A trace that is at its limit does not keep a CPU away. */
	charge(self, tc_alloc_size(ring_size(pool->capacity)), NULL);
	smp_store_release(&pool->cpu_slots[cpu], ring);
	kfree_rcu((struct stand_in *)old, rcu);
	return 0;
}

static int follow_cpus(struct reason *why)
{
	int state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "tracectl:returns", cpu_is_coming,
					    NULL);

	if (state < 0)
		return refuse(why, state, "return probes cannot follow CPUs (error %d)", state);
	hotplug_state = state;
	return 0;
}

static void leave_cpus(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}

static DEFINE_SHARED(hotplug, follow_cpus, leave_cpus);

static void rings_free(struct objpool_slot **rings)
{
	for (u32 cpu = 0; rings && cpu < nr_cpu_ids; cpu++)
		kvfree(rings[cpu]);
	kfree(rings);
}

/* The first online CPU's ring is followed by room for the objects. */
static struct objpool_slot **rings_new(u32 capacity, size_t objects_size)
{
	struct objpool_slot **rings = kcalloc(nr_cpu_ids, sizeof(*rings), GFP_KERNEL);
	unsigned int cpu, first = cpumask_first(cpu_online_mask);

	if (!rings)
		return NULL;
	for_each_possible_cpu(cpu) {
		rings[cpu] = cpu_online(cpu) ? ring_new(capacity, cpu == first ? objects_size : 0) :
					       kzalloc(sizeof(struct stand_in), GFP_KERNEL);
		if (!rings[cpu]) {
			rings_free(rings);
			return NULL;
		}
	}
	return rings;
}

/* Under the hotplug lock, whose assertion is not exported. Nothing has used the pool. */
static int lay_out(struct charged_kretprobe *self, u32 calls, struct reason *why)
{
	struct objpool_head *pool = &self->probe.rh->pool;
	u32 capacity = roundup_pow_of_two(max(calls, 2U));
	size_t objects_size = (size_t)calls * pool->obj_size;
	struct objpool_slot **rings, *first;
	int err = charge(self,
			 tc_alloc_size(ring_size(capacity) + objects_size) +
				 tc_alloc_size(ring_size(capacity)) * (num_online_cpus() - 1) +
				 (sizeof(struct stand_in) + sizeof(*rings)) * nr_cpu_ids,
			 why);

	if (err)
		return err;
	rings = rings_new(capacity, objects_size);
	if (!rings)
		return -ENOMEM;

	first = rings[cpumask_first(cpu_online_mask)];
	for (u32 i = 0; i < calls; i++) {
		struct rethook_node *node =
			(void *)first + ring_size(capacity) + i * pool->obj_size;

		node->rethook = self->probe.rh;
		first->entries[i] = node;
	}
	first->tail = first->last = calls;

	rings_free(pool->cpu_slots);
	pool->cpu_slots = rings;
	pool->capacity = capacity;
	pool->nr_objs = calls;
	refcount_set(&pool->ref, calls + 1);
	return 0;
}

static int set_up(struct charged_kretprobe *self, u32 calls, struct reason *why)
{
	int err = shared_acquire(&hotplug, why);

	if (err)
		return err;
	err = register_probe(self, 1, why);
	if (err)
		goto release;
	cpus_read_lock();
	err = lay_out(self, calls, why);
	cpus_read_unlock();
	if (!err)
		err = cpuhp_state_add_instance(hotplug_state, &self->hotplug_node);
	if (!err)
		return 0;
	unregister_kretprobe(&self->probe);
release:
	shared_release(&hotplug);
	return err;
}

static void unregister_probes(struct kretprobe **probes, u32 count)
{
	/* A CPU that comes must find its ring for as long as calls are given back to the pool. */
	for (u32 i = 0; i < count; i++) {
		struct charged_kretprobe *self =
			container_of(probes[i], struct charged_kretprobe, probe);

		RCU_INIT_POINTER(self->probe.rh->handler, NULL);
		cpuhp_state_remove_instance_nocalls(hotplug_state, &self->hotplug_node);
		shared_release(&hotplug);
	}
	unregister_kretprobes(probes, count);
}
#else
static int set_up(struct charged_kretprobe *self, u32 calls, struct reason *why)
{
	size_t each = tc_alloc_size(sizeof(struct kretprobe_instance) + self->probe.data_size);

	return charge(self, calls * each, why) ?: register_probe(self, calls, why);
}

static void unregister_probes(struct kretprobe **probes, u32 count)
{
	unregister_kretprobes(probes, count);
}
#endif

int charged_kretprobe_register(struct charged_kretprobe *self, u32 calls, struct reason *why)
{
	int err = charge(self, tc_alloc_size(sizeof(*self)), why) ?: set_up(self, calls, why);

	if (err)
		tc_quota_uncharge(self->quota, self->charged);
	return err;
}

void charged_kretprobes_unregister(struct kretprobe **probes, u32 count)
{
	unregister_probes(probes, count);
	for (u32 i = 0; i < count; i++) {
		struct charged_kretprobe *self =
			container_of(probes[i], struct charged_kretprobe, probe);

		tc_quota_uncharge(self->quota, self->charged);
	}
}
