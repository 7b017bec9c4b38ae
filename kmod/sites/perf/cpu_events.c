// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/perf/cpu_events.h"

#include <linux/cpu.h>

#include "kmod/base/assert.h"
#include "kmod/slot/slot.h"

static DEFINE_MUTEX(lock);
static LIST_HEAD(opened);
static enum cpuhp_state hotplug_state;
static struct cpumask arrived;

static int explain(const struct cpu_events *self, int err, struct reason *why)
{
	const char *point = self->site->texts[TC_TEXT_POINT];

	if (self->attr.type == PERF_TYPE_BREAKPOINT && err == -ENOSPC)
		return refuse(why, err, "%s: all of the CPU's debug registers are in use", point);
	if (self->attr.type == PERF_TYPE_BREAKPOINT)
		return refuse(why, err, "%s: the kernel allows no watchpoint there (error %d)",
			      point, err);
	if (err == -ENOENT || err == -EOPNOTSUPP || err == -ENODEV)
		return refuse(why, err, "%s: this machine has no such event%s", point,
			      self->attr.type == PERF_TYPE_SOFTWARE ?
				      "" :
				      "; many virtual machines have only perf.sw.*");
	return refuse(why, err, "%s: the kernel refuses the event (error %d)", point, err);
}

static int open_on(struct cpu_events *self, int cpu, struct reason *why)
{
	int err = slot_charge_memory(self->site->slot, sizeof(struct perf_event), why);
	struct perf_event *event;

	if (err)
		return err;
	event = perf_event_create_kernel_counter(&self->attr, cpu, NULL, self->overflowed,
						 self->site);
	if (IS_ERR(event)) {
		slot_uncharge_memory(self->site->slot, sizeof(*event));
		return explain(self, PTR_ERR(event), why);
	}
	smp_store_release(per_cpu_ptr(self->events, cpu), event);
	return 0;
}

/* Releasing waits for the event's CPU, which is the only one that reads it. */
static void close_on(struct cpu_events *self, int cpu)
{
	struct perf_event *event = xchg(per_cpu_ptr(self->events, cpu), NULL);

	if (!event)
		return;
	perf_event_release_kernel(event);
	slot_uncharge_memory(self->site->slot, sizeof(*event));
}

static void close_all(struct cpu_events *self)
{
	int cpu;

	for_each_possible_cpu(cpu)
		close_on(self, cpu);
	/* For those who have only the pointer to these. */
	synchronize_rcu_expedited();
	free_percpu(self->events);
}

int cpu_events_prepare(struct cpu_events *self, struct site *site, struct reason *why)
{
	self->site = site;
	return site_charge_memory(site, percpu_bytes(struct perf_event *), why);
}

int cpu_events_open(struct cpu_events *self, struct reason *why)
{
	int cpu, err = 0;

	might_sleep();
	self->attr.size = sizeof(self->attr);
	self->events = alloc_percpu(struct perf_event *);
	if (!self->events)
		return -ENOMEM;
	mutex_lock(&lock);
	for_each_online_cpu(cpu) {
		err = open_on(self, cpu, why);
		if (err && cpu_online(cpu))
			break;
		if (err)
			why->text[0] = '\0';
		err = 0;
	}
	if (err)
		close_all(self);
	else
		list_add(&self->node, &opened);
	mutex_unlock(&lock);
	return err;
}

void cpu_events_close(struct cpu_events *self)
{
	mutex_lock(&lock);
	list_del(&self->node);
	mutex_unlock(&lock);
	close_all(self);
}

/* perf_event_read_local() does the same, and is not exported. */
bool cpu_events_read(const struct cpu_events *self, u64 *ret)
{
	struct perf_event *event = smp_load_acquire(raw_cpu_ptr(self->events));

	assert_irqs_off();
	if (!event || READ_ONCE(event->oncpu) != raw_smp_processor_id())
		return false;
	event->pmu->read(event);
	*ret = local64_read(&event->count);
	return true;
}

/* A CPU's events end for good when it goes. */
static void reopen(struct work_struct *work)
{
	struct cpu_events *self;
	struct reason why;
	int cpu;

	/* Until the CPU has come all the way. */
	cpus_read_lock();
	cpus_read_unlock();
	mutex_lock(&lock);
	for_each_possible_cpu(cpu) {
		if (!cpumask_test_and_clear_cpu(cpu, &arrived))
			continue;
		list_for_each_entry(self, &opened, node) {
			close_on(self, cpu);
			if (open_on(self, cpu, &why) && cpu_online(cpu))
				pr_warn("tracectl: %s does not fire on CPU %d\n",
					self->site->texts[TC_TEXT_POINT], cpu);
		}
	}
	mutex_unlock(&lock);
}

static DECLARE_WORK(reopen_work, reopen);

/* Making an event takes the lock that is held here. */
static int cpu_came(unsigned int cpu)
{
	cpumask_set_cpu(cpu, &arrived);
	schedule_work(&reopen_work);
	return 0;
}

int cpu_events_init(void)
{
	int state =
		cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "tracectl:events", cpu_came, NULL);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void cpu_events_exit(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
	cancel_work_sync(&reopen_work);
}
