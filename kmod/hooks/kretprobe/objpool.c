// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An objpool gives every possible CPU a ring with room for all of its objects, of a page at least.
 * So the probe is registered with one object, and its pool is then laid out anew, in the same form
 * but with empty stand-ins for the rings of offline CPUs. A CPU gets its ring before it comes
 * online. Only the kernel takes objects, gives them back and frees the pool, which calls in flight
 * may keep for longer than this module is loaded.
 */
#include "kmod/hooks/kretprobe/objpool.h"

#include <linux/cpu.h>
#include <linux/slab.h>

#include "kmod/base/shared_resource.h"

#if HAVE_KRETPROBE_OBJPOOL

struct stand_in {
	u8 ring[sizeof(struct objpool_slot)];
	struct rcu_head rcu;
};

static enum cpuhp_state hotplug_state;

#ifdef CONFIG_KRETPROBE_ON_RETHOOK
static struct objpool_head *objpool_of(const struct kretprobe *probe)
{
	return &probe->rh->pool;
}

static void instance_init(struct kretprobe_instance *instance, const struct kretprobe *probe)
{
	instance->node.rethook = probe->rh;
}

static void stop_recycling(struct kretprobe *probe)
{
	RCU_INIT_POINTER(probe->rh->handler, NULL);
}
#else
static struct objpool_head *objpool_of(const struct kretprobe *probe)
{
	return &probe->rph->pool;
}

static void instance_init(struct kretprobe_instance *instance, const struct kretprobe *probe)
{
	instance->rph = probe->rph;
}

static void stop_recycling(struct kretprobe *probe)
{
	RCU_INIT_POINTER(probe->rph->rp, NULL);
}
#endif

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
	struct kretprobe_pool *self = hlist_entry(node, struct kretprobe_pool, hotplug_node);
	struct objpool_head *pool = objpool_of(&self->probe);
	struct objpool_slot *ring, *old = pool->cpu_slots[cpu];

	if (old->mask)
		return 0;
	ring = ring_new(pool->capacity, 0);
	if (!ring)
		return -ENOMEM;
	/* A trace that is at its limit does not keep a CPU away. */
	kretprobe_pool_charge(self, tc_alloc_size(ring_size(pool->capacity)), NULL);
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

/* Whether the kernel has made its pool of one object just as lay_out() would. */
static bool has_known_layout(const struct kretprobe *probe)
{
	const struct objpool_head *pool = objpool_of(probe);
	struct kretprobe_instance expected;
	unsigned int cpu, objects = 0;

	memset(&expected, 0, sizeof(expected));
	instance_init(&expected, probe);
	if (pool->capacity != 1 || pool->nr_objs != 1 || refcount_read(&pool->ref) != 2 ||
	    pool->obj_size < sizeof(expected) + probe->data_size)
		return false;
	for_each_possible_cpu(cpu) {
		const struct objpool_slot *ring = pool->cpu_slots[cpu];
		const void *object = (void *)ring + ring_size(1);

		if (ring->head || ring->mask || ring->last != ring->tail)
			return false;
		if (ring->tail &&
		    (ring->entries[0] != object || memcmp(object, &expected, sizeof(expected))))
			return false;
		objects += ring->tail;
	}
	return objects == 1;
}

/* Under the hotplug lock, whose assertion is not exported. Nothing has used the pool. */
static int lay_out(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	struct objpool_head *pool = objpool_of(&self->probe);
	u32 capacity = roundup_pow_of_two(max(calls, 2U));
	size_t objects_size = (size_t)calls * pool->obj_size;
	struct objpool_slot **rings, *first;
	int err = kretprobe_pool_charge(
		self,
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
		first->entries[i] = (void *)first + ring_size(capacity) + i * pool->obj_size;
		instance_init(first->entries[i], &self->probe);
	}
	first->tail = first->last = calls;

	rings_free(pool->cpu_slots);
	pool->cpu_slots = rings;
	pool->capacity = capacity;
	pool->nr_objs = calls;
	refcount_set(&pool->ref, calls + 1);
	return 0;
}

int objpool_set_up(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	int err = shared_acquire(&hotplug, why);

	if (err)
		return err;
	err = kretprobe_pool_fill(self, 1, why);
	if (err)
		goto release;
	cpus_read_lock();
	if (has_known_layout(&self->probe))
		err = lay_out(self, calls, why);
	else
		err = refuse(why, -EOPNOTSUPP,
			     "this kernel's return probes have an objpool of an unknown layout");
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

void objpool_unregister(struct kretprobe **probes, u32 count)
{
	/* A CPU that comes must find its ring for as long as calls are given back to the pool. */
	for (u32 i = 0; i < count; i++) {
		struct kretprobe_pool *self = kretprobe_pool_of(probes[i]);

		stop_recycling(&self->probe);
		cpuhp_state_remove_instance_nocalls(hotplug_state, &self->hotplug_node);
		shared_release(&hotplug);
	}
	unregister_kretprobes(probes, count);
}

#endif
