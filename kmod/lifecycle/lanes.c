// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/lanes.h"

#include <linux/cpu.h>
#include <linux/smp.h>

#include "kmod/builtins/companion.h"
#include "kmod/slot/slot.h"
#include "kmod/unwind/stacks.h"
#include "runtime/abi/limits.h"
#include "runtime/load/program.h"

/* Begin and end probes wait for the reader, so their ring need only hold a few records. */
#define CONTROL_RING_SIZE (128U << 10)

static u32 ring_size_of(const struct slot *slot, u32 lane)
{
	const struct tc_slot_config *config = &slot->config;
	bool has_large_records = config->limits.max_string_length > TC_DEFAULT_STRING_SIZE ||
				 config->limits.max_backtrace > TC_DEFAULT_DEPTH;
	u32 size = config->ring_size;

	if (!tc_program_prints_on(slot->program, lane))
		size = TC_RING_MIN_SIZE;
	else if (lane == TC_REPORT_LANE(lane_count()) && !has_large_records)
		size = config->report_ring_size ?: size;
	else if (lane == TC_CONTROL_LANE(lane_count()) && !has_large_records)
		size = CONTROL_RING_SIZE;
	return clamp_t(u32, size, PAGE_SIZE, config->ring_size);
}

static int add_ring(struct slot *slot, u32 lane)
{
	u32 size = ring_size_of(slot, lane);
	int err = slot_charge_ring(slot, size);

	if (err)
		return err;
	err = rings_alloc(&slot->rings, lane, size);
	if (err)
		slot_uncharge_ring(slot, size);
	return err;
}

static void connect_ring(void *arg)
{
	struct tc_context *context = arg;
	const struct ring_data *data = &slot_of_context(context)->rings.data[context->lane];

	tc_ring_set_data(&context->ring, data->pages, data->size);
}

static int set_up(struct slot *slot, u32 lane)
{
	struct tc_context *context = tc_program_context(slot->program, lane);
	int err;

	lockdep_assert_held(&slot->lanes.lock);
	if (!context->host) {
		context->host = slot;
		context->needs_slow_path = true;
		tc_ring_open(&context->ring, slot->rings.shared, lane);
	}
	err = stacks_add_lane(slot, context) ?: companion_add_lane(slot, lane);
	if (err || context->ring.data)
		return err;

	err = add_ring(slot, lane);
	if (!err)
		connect_ring(context);
	else if (slot->lanes.are_made)
		WRITE_ONCE(slot->lanes.lack_rings, true);
	return slot->lanes.are_made ? 0 : err;
}

static int give_lane(struct slot *slot, unsigned int cpu)
{
	struct slot_cpu *own = per_cpu_ptr(slot->cpus, cpu);
	int err = 0;

	lockdep_assert_held(&slot->lanes.lock);
	if (!tc_program_context(slot->program, cpu))
		err = tc_program_add_lane(slot->program, cpu, slot->lanes.are_made);
	if (!err)
		err = set_up(slot, cpu);
	if (err)
		return err;
	smp_store_release(&own->context, tc_program_context(slot->program, cpu));
	slot_update_slow_path(slot);
	return probe_list_add_cpu(slot, cpu);
}

static int prepare_cpu(struct cpu_watcher *watcher, unsigned int cpu)
{
	struct slot *slot = container_of(watcher, struct slot, lanes.watcher);
	int err;

	mutex_lock(&slot->lanes.lock);
	err = give_lane(slot, cpu);
	mutex_unlock(&slot->lanes.lock);
	return err;
}

int lanes_create(struct slot *slot)
{
	int err = rings_init(&slot->rings, lane_count(), slot->config.ring_size, &slot->quota) ?:
			  tc_quota_charge(&slot->quota, percpu_bytes(struct slot_cpu));

	might_sleep();
	if (err)
		return err;
	slot->cpus = alloc_percpu(struct slot_cpu);
	if (!slot->cpus)
		return -ENOMEM;
	slot->report.context = tc_program_context(slot->program, TC_REPORT_LANE(lane_count()));
	slot->control = tc_program_context(slot->program, TC_CONTROL_LANE(lane_count()));
	slot->lanes.watcher.prepare = prepare_cpu;
	mutex_lock(&slot->lanes.lock);
	err = set_up(slot, slot->report.context->lane) ?: set_up(slot, slot->control->lane);
	mutex_unlock(&slot->lanes.lock);
	if (!err)
		err = cpu_watcher_start(&slot->lanes.watcher);

	mutex_lock(&slot->lanes.lock);
	slot->lanes.are_made = true;
	mutex_unlock(&slot->lanes.lock);
	return err;
}

void lanes_add_missing_rings(struct slot *slot)
{
	bool lack_rings = false;
	int cpu;

	might_sleep();
	if (!READ_ONCE(slot->lanes.lack_rings))
		return;
	cpus_read_lock();
	mutex_lock(&slot->lanes.lock);
	for_each_online_cpu(cpu) {
		struct tc_context *context = per_cpu_ptr(slot->cpus, cpu)->context;

		if (context->ring.data)
			continue;
		if (add_ring(slot, cpu))
			lack_rings = true;
		else
			smp_call_function_single(cpu, connect_ring, context, true);
	}
	WRITE_ONCE(slot->lanes.lack_rings, lack_rings);
	mutex_unlock(&slot->lanes.lock);
	cpus_read_unlock();
}

void lanes_release(struct slot *slot)
{
	cpu_watcher_stop(&slot->lanes.watcher);
	for (u32 lane = 0; slot->program && lane < lane_count(); lane++) {
		struct tc_context *context = tc_program_context(slot->program, lane);

		if (context)
			tc_free(context->host_lane);
	}
}
