// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Before Linux 5.11 the instances in flight are in a private hash table with spin locks, under
 * which every tool's return handlers run. That has two consequences.
 *
 * A pre_handler deadlocks if its CPU holds such a lock. The kernel prevents that by running one
 * kprobe at a time on a CPU, but does not export whether one is running. So a call is hooked from
 * within a kprobe, on a sentinel that we call. Where the kernel skips that, the return is missed.
 *
 * An unwinder cannot find the instances. So each pool keeps a table of the addresses that it has
 * replaced. Those that other tools have replaced, or pools that are gone, stay unknown.
 */
#include "kmod/hooks/kretprobe/hashed.h"

#include <linux/hash.h>
#include <linux/rculist.h>

#include "kmod/base/lane.h"
#include "kmod/base/shared_resource.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/hooks/kretprobe/pool.h"
#include "kmod/hooks/kretprobe/trampoline.h"

#if !HAVE_KRETPROBE_TASK_LIST

/* A call's entry is one of this many, from that at its hash. Half of all are free. */
#define WINDOW 32
#define NO_ENTRY U32_MAX
#define NO_OWNER U64_MAX

/* Written only by the holder of its instance. */
struct replaced {
	u64 call;  /* 0 while the entry is free */
	u64 owner; /* the task's start_time, since a task that dies leaves its entries behind */
	u64 address;
};

struct hashed_calls {
	struct list_head node;
	kretprobe_handler_t entry_handler, handler; /* the pool's own */
	u32 bits;
	struct replaced entries[];
};

/* What is to be done within the kprobe. */
struct request {
	struct kretprobe *probe;
	struct pt_regs *regs;
	struct kretprobe_instance *instance; /* once the call is certain to be hooked */
	bool is_in_handler, is_served;
};

static DEFINE_PER_CPU(struct request *, request);
static struct kprobe kprobe;

static LIST_HEAD(tables);
static DEFINE_MUTEX(tables_lock);

static struct hashed_calls *table_of(const struct kretprobe_instance *instance)
{
	return kretprobe_pool_of(instance->rp)->hashed;
}

/* The index of the instance's entry, or NO_ENTRY. */
static u32 *index_of(struct kretprobe_instance *instance)
{
	return &((struct kretprobe_data_head *)instance->data)->entry;
}

static void forget(struct kretprobe_instance *instance)
{
	u32 index = *index_of(instance);

	if (index == NO_ENTRY)
		return;
	*index_of(instance) = NO_ENTRY;
	WRITE_ONCE(table_of(instance)->entries[index].owner, NO_OWNER);
	smp_store_release(&table_of(instance)->entries[index].call, 0);
}

static void remember(struct kretprobe_instance *instance, u64 call)
{
	struct hashed_calls *table = table_of(instance);
	struct replaced *entry = &table->entries[hash_64(call, table->bits)];

	/* An earlier hook on the same call has the address. */
	if ((u64)instance->ret_addr == kretprobe_trampoline_address)
		return;
	for (u32 i = 0; i < WINDOW; i++, entry++) {
		if (READ_ONCE(entry->call) || cmpxchg(&entry->call, 0, call))
			continue;
		entry->address = (u64)instance->ret_addr;
		smp_store_release(&entry->owner, current->start_time);
		*index_of(instance) = entry - table->entries;
		return;
	}
}

u64 hashed_true_return(const struct task_struct *task, u64 call)
{
	const struct hashed_calls *table;

	assert_in_rcu();
	list_for_each_entry_lockless(table, &tables, node)
	{
		const struct replaced *entry = &table->entries[hash_64(call, table->bits)];

		for (u32 i = 0; i < WINDOW; i++, entry++) {
			if (smp_load_acquire(&entry->owner) == task->start_time &&
			    READ_ONCE(entry->call) == call)
				return entry->address;
		}
	}
	return 0;
}

static int call_entered(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct hashed_calls *table = table_of(instance);
	struct request *self = raw_cpu_read(request);
	int is_declined;

	/* The kernel takes a dead task's instances back without a word. */
	forget(instance);
	WRITE_ONCE(self->is_in_handler, true);
	is_declined = table->entry_handler(instance, regs);
	WRITE_ONCE(self->is_in_handler, false);
	if (!is_declined)
		self->instance = instance;
	return is_declined;
}

static int call_returned(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct hashed_calls *table = table_of(instance);

	forget(instance);
	return table->handler(instance, regs);
}

static int serve_request(struct kprobe *unused, struct pt_regs *sentinel_regs)
{
	struct request *self = raw_cpu_read(request);

	assert_on_lane();
	self->probe->kp.pre_handler(&self->probe->kp, self->regs);
	if (self->instance)
		remember(self->instance, kretprobe_call_at_entry(self->regs));
	self->is_served = true;
	return 0;
}

bool hashed_hook(struct kretprobe *probe, struct pt_regs *regs)
{
	struct request self = { .probe = probe, .regs = regs };

	assert_on_lane();
	raw_cpu_write(request, &self);
	sentinel_for_kprobes();
	raw_cpu_write(request, NULL);
	return self.is_served;
}

bool hashed_is_hooking(void)
{
	const struct request *self = raw_cpu_read(request);

	return self && !READ_ONCE(self->is_in_handler) && !in_nmi();
}

static int start_kprobe(struct reason *why)
{
	int err;

	kprobe = (struct kprobe){ .addr = (kprobe_opcode_t *)sentinel_for_kprobes,
				  .pre_handler = serve_request };
	err = register_kprobe(&kprobe);
	return err ? refuse(why, err, "the kernel gives no kprobe (error %d)", err) : 0;
}

static void stop_kprobe(void)
{
	unregister_kprobe(&kprobe);
}

static DEFINE_SHARED(shared_kprobe, start_kprobe, stop_kprobe);

static int table_create(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	u32 bits = order_base_2(2 * calls), count = BIT(bits) + WINDOW;
	struct hashed_calls *table;
	size_t size = struct_size(table, entries, count);
	int err = kretprobe_pool_charge(self, tc_alloc_size(size), why);

	if (err)
		return err;
	table = kvzalloc(size, GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	table->entry_handler = self->probe.entry_handler;
	table->handler = self->probe.handler;
	table->bits = bits;
	for (u32 i = 0; i < count; i++)
		table->entries[i].owner = NO_OWNER;

	self->hashed = table;
	self->probe.entry_handler = call_entered;
	self->probe.handler = call_returned;
	return 0;
}

int hashed_set_up(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	struct kretprobe_instance *instance;
	int err = shared_acquire(&shared_kprobe, why);

	if (err)
		return err;
	err = table_create(self, calls, why) ?: kretprobe_pool_fill(self, calls, why);
	if (err) {
		kvfree(self->hashed);
		shared_release(&shared_kprobe);
		return err;
	}
	hlist_for_each_entry(instance, &self->probe.free_instances, hlist)
		*index_of(instance) = NO_ENTRY;
	mutex_lock(&tables_lock);
	list_add_tail_rcu(&self->hashed->node, &tables);
	mutex_unlock(&tables_lock);
	return 0;
}

void hashed_unregister(struct kretprobe **probes, u32 count)
{
	mutex_lock(&tables_lock);
	for (u32 i = 0; i < count; i++)
		list_del_rcu(&kretprobe_pool_of(probes[i])->hashed->node);
	mutex_unlock(&tables_lock);
	/* This waits for a grace period, and then for the return handlers that are running. */
	unregister_kretprobes(probes, count);
	for (u32 i = 0; i < count; i++) {
		kvfree(kretprobe_pool_of(probes[i])->hashed);
		shared_release(&shared_kprobe);
	}
}

#endif
