// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Perf events that are read with @perf. A thread's own event could only be made by sleeping, so
 * each CPU counts, and at each context switch what it has counted is credited to the thread that
 * leaves.
 */
#include <linux/hash.h>

#include "kmod/compat/tasks.h"
#include "kmod/hooks/tracepoint.h"
#include "kmod/sites/perf/cpu_events.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

#define THREAD_BITS 15
#define MAX_TRIES 32

/* Only the thread itself uses its count, once it has claimed it. */
struct thread_count {
	const struct task_struct *thread;
	u64 total;
};

struct counter_site {
	struct site site;
	struct cpu_events events;
	struct tc_counter_settings settings;
	struct tracepoint_hook switches;
	u64 __percpu *at_switch;
	struct thread_count *thread_counts;
	struct list_head node;
};

static DEFINE_SPINLOCK(counters_lock);
static LIST_HEAD(counters); /* read under RCU */

static struct counter_site *counter_site_of(struct site *site)
{
	return container_of(site, struct counter_site, site);
}

static bool is_counted(const struct counter_site *self)
{
	const struct mm_struct *mm = current->flags & PF_KTHREAD ? NULL : current->mm;
	const struct file *program = mm ? rcu_dereference_sched(mm->exe_file) : NULL;

	assert_irqs_off();
	return program &&
	       (!self->settings.inode || (file_inode(program)->i_ino == self->settings.inode &&
					  i_size_read(file_inode(program)) == self->settings.size));
}

static struct thread_count *thread_count_at(const struct counter_site *self, u32 try)
{
	return &self->thread_counts[(hash_ptr(current, THREAD_BITS) + try) % BIT(THREAD_BITS)];
}

static struct thread_count *find_thread_count(const struct counter_site *self)
{
	for (u32 try = 0; try < MAX_TRIES; try++)
		if (READ_ONCE(thread_count_at(self, try)->thread) == current)
			return thread_count_at(self, try);
	return NULL;
}

static struct thread_count *open_thread_count(const struct counter_site *self)
{
	for (u32 try = 0; try < MAX_TRIES; try++) {
		struct thread_count *count = thread_count_at(self, try);

		if (!READ_ONCE(count->thread) && !cmpxchg(&count->thread, NULL, current)) {
			count->total = 0;
			return count;
		}
	}
	return NULL;
}

/* Since the current thread came to this CPU, or since the CPU's event was made anew. */
static u64 counted_here(const struct counter_site *self, u64 now)
{
	u64 before = *raw_cpu_ptr(self->at_switch);

	return now >= before ? now - before : now;
}

/* Interrupts are off, and the thread that leaves is still the current one. */
static void switching(void *site, bool preempt, struct task_struct *previous,
		      struct task_struct *next)
{
	const struct counter_site *self = counter_site_of(site);
	struct thread_count *count = find_thread_count(self);
	u64 now;

	if (count && READ_ONCE(TASK_STATE(previous)) == TASK_DEAD) {
		smp_store_release(&count->thread, NULL);
		count = NULL;
	} else if (!count && is_counted(self)) {
		count = open_thread_count(self);
	}
	if (!cpu_events_read(&self->events, &now))
		return;
	if (count)
		count->total += counted_here(self, now);
	*raw_cpu_ptr(self->at_switch) = now;
}

static s64 read_counter(struct tc_context *context, const struct counter_site *self)
{
	const char *name = self->site.texts[TC_TEXT_FUNCTION];
	const struct thread_count *count;
	u64 now;

	if (!is_counted(self)) {
		tc_raise(context, "counter \"%s\" does not count this task", name);
		return 0;
	}
	count = find_thread_count(self) ?: open_thread_count(self);
	if (count && cpu_events_read(&self->events, &now))
		return count->total + counted_here(self, now);
	tc_raise(context, "counter \"%s\" cannot be read: %s", name,
		 count ? "the CPU is not counting" : "it has too many threads");
	return 0;
}

s64 tc_builtin_perf_count(struct tc_context *context, const char *name)
{
	const struct counter_site *self;

	list_for_each_entry_rcu(self, &counters, node, true)
		if (self->site.slot == slot_of_context(context) && !context->may_sleep &&
		    !strcmp(self->site.texts[TC_TEXT_FUNCTION], name))
			return read_counter(context, self);
	tc_raise(context, "counter \"%s\" cannot be read in this probe", name);
	return 0;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct counter_site *self = counter_site_of(site);
	int err = site_charge_memory(
		site, percpu_bytes(u64) + BIT(THREAD_BITS) * sizeof(*self->thread_counts), why);

	if (!err)
		err = cpu_events_prepare(&self->events, site, why);
	if (err)
		return err;
	self->settings = spec->settings.counter;
	self->switches = (struct tracepoint_hook){ "sched_switch", switching, site };
	self->events.attr = (struct perf_event_attr){
		.type = self->settings.type,
		.config = self->settings.config,
		.pinned = true,
	};
	self->at_switch = alloc_percpu(u64);
	self->thread_counts = kvcalloc(BIT(THREAD_BITS), sizeof(*self->thread_counts), GFP_KERNEL);
	return self->at_switch && self->thread_counts ? 0 : -ENOMEM;
}

static void release(struct site *site)
{
	free_percpu(counter_site_of(site)->at_switch);
	kvfree(counter_site_of(site)->thread_counts);
}

static int arm(struct site *site, struct reason *why)
{
	struct counter_site *self = counter_site_of(site);
	int err = cpu_events_open(&self->events, why);

	if (err)
		return err;
	err = tracepoint_hook_get(&self->switches, why);
	if (err) {
		cpu_events_close(&self->events);
		return err;
	}
	spin_lock(&counters_lock);
	list_add_rcu(&self->node, &counters);
	spin_unlock(&counters_lock);
	return 0;
}

/* Closing the events waits for every reader with interrupts off. */
static void disarm(struct site *site)
{
	struct counter_site *self = counter_site_of(site);

	spin_lock(&counters_lock);
	list_del_rcu(&self->node);
	spin_unlock(&counters_lock);
	tracepoint_hook_put(&self->switches);
	cpu_events_close(&self->events);
}

DEFINE_SITE_KIND(counter) = {
	.size = sizeof(struct counter_site),
	.always_armed = true,
	.init = init,
	.release = release,
	.arm = arm,
	.disarm = disarm,
};
