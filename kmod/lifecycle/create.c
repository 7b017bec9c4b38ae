// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/create.h"

#include <linux/log2.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "kmod/builtins/companion.h"
#include "kmod/lifecycle/budget_ops.h"
#include "kmod/lifecycle/deferred.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/lifecycle/lanes.h"
#include "kmod/lifecycle/states.h"
#include "kmod/lifecycle/table.h"
#include "kmod/sites/report.h"
#include "kmod/task/target_set.h"
#include "kmod/unwind/stacks.h"
#include "runtime/globals/in_flight.h"
#include "runtime/load/program.h"

static atomic_t unfreed;

static void slot_free(struct kref *kref)
{
	struct slot *slot = container_of(kref, struct slot, kref);

	lanes_release(slot);
	companion_unbind(slot);
	stacks_release(stacks_of(slot));
	tc_program_free(slot->program);
	rings_release(&slot->rings);
	probe_list_release(&slot->probes);
	sampler_release(&slot->budget.sampler);
	in_flight_release(&slot->in_flight);
	free_percpu(slot->cpus);
	scope_free(rcu_dereference_protected(slot->scope, true));
	exec_watch_free(slot);
	target_set_release(slot);
	slot_table_release(slot);
	slot_memory_release(slot);
	kfree(slot);
	if (atomic_dec_and_test(&unfreed))
		wake_up_var(&unfreed);
}

static bool is_ring_size(u32 size)
{
	return is_power_of_2(size) && size >= TC_RING_MIN_SIZE && size <= TC_RING_MAX_SIZE;
}

static int check_config(const struct tc_slot_config *config, struct reason *why)
{
	if (config->flags & ~TC_SLOT_ALL_FLAGS || config->kernel_unwinder > TC_UNWINDER_NATIVE)
		return refuse(why, -EINVAL,
			      "the slot has an option that this module does not know");
	if (!is_ring_size(config->ring_size) ||
	    (config->report_ring_size && !is_ring_size(config->report_ring_size)))
		return refuse(why, -EINVAL, "a ring's size is a power of two from %u KiB to %u MiB",
			      TC_RING_MIN_SIZE >> 10, TC_RING_MAX_SIZE >> 20);
	if (config->limits.max_backtrace > TC_MAX_DEPTH)
		return refuse(why, -E2BIG, "MAXBACKTRACE is at most %u", TC_MAX_DEPTH);
	return 0;
}

/* May fail as runtime/quota.h does. */
static int load(struct slot *slot, const struct blob *image, struct reason *why)
{
	const struct tc_program_config config = { .limits = slot->config.limits,
						  .lanes = lane_count(),
						  .is_guru = slot->config.flags & TC_SLOT_GURU,
						  .quota = &slot->quota };
	int err = tc_quota_charge(&slot->quota, tc_alloc_size(SLOT_SIZE_WITH_STACKS)) ?:
			  tc_program_load(image->data, image->size, &config, &slot->program,
					  why->text, sizeof(why->text));

	if (err)
		return err;
	slot->config.limits = *tc_program_limits(slot->program);
	if (tc_program_needs(slot->program) & TC_NEED_GURU && !config.is_guru)
		return refuse(why, -EPERM, "the script changes the system, which needs -g");
	err = slot_check_lockdown(slot, why) ?: stacks_alloc(slot) ?: lanes_create(slot);
	if (err == -E2BIG)
		return refuse(why, err, "the script has too many aggregates for %u CPUs",
			      num_online_cpus());
	if (!err)
		budget_init(&slot->budget, &slot_budget_ops, &slot->cpus->budget,
			    slot->control->ring.shared, &slot->quota);
	return err;
}

static bool disable;
module_param(disable, bool, 0444);
MODULE_PARM_DESC(disable, "Refuse every trace");

int slot_create(const char *name, const struct tc_slot_config *config, const struct blob *image,
		u32 creator, struct slot **ret, struct reason *why)
{
	struct slot *slot;
	int err = check_config(config, why);

	might_sleep();
	if (err)
		return err;
	if (disable)
		return refuse(why, -EPERM, "the module was loaded with disable=1");
	slot = kzalloc(SLOT_SIZE_WITH_STACKS, GFP_KERNEL);
	if (!slot)
		return -ENOMEM;

	atomic_inc(&unfreed);
	kref_init(&slot->kref);
	slot->release = slot_free;
	strscpy(slot->name, name, sizeof(slot->name));
	slot->config = *config;
	slot->config.ring_size = max_t(u32, config->ring_size, PAGE_SIZE);
	slot->creator = creator;
	slot_memory_init(slot);
	mutex_init(&slot->sites_lock);
	mutex_init(&slot->lanes.lock);
	reports_init(slot);
	xa_init_flags(&slot->sites, XA_FLAGS_ALLOC1);
	INIT_LIST_HEAD(&slot->held_modules);
	stacks_init(stacks_of(slot));
	slot_states_init(slot);
	slot_deferred_init(slot);

	err = quota_explain(&slot->quota, load(slot, image, why), why);
	if (!err && tc_program_needs(slot->program) & TC_NEED_TARGET_SET) {
		mutex_lock(&slot->sites_lock);
		err = target_set_need(slot, why);
		mutex_unlock(&slot->sites_lock);
	}
	err = err ?: slot_table_enter(slot, why);
	if (err) {
		slot_put(slot);
		return err;
	}
	*ret = slot;
	return 0;
}

int slot_confine(struct slot *slot, u32 budget_ppm, const char *scope, struct reason *why)
{
	struct scope *parsed = NULL;
	int err;

	might_sleep();
	if (budget_ppm > TC_WHOLE_BUDGET)
		return refuse(why, -ERANGE, "a CPU budget is at most 100%%");
	err = scope ? scope_new(scope, &parsed, why) : 0;
	if (err)
		return err;

	/* Without the lock, which is held while a probed file hangs. */
	if (parsed && !budget_ppm && rcu_access_pointer(slot->scope)) {
		scope_free(unrcu_pointer(xchg(&slot->scope, RCU_INITIALIZER(parsed))));
		return 0;
	}

	mutex_lock(&slot->sites_lock);
	if (slot->sites_state == SITES_UNARMED) {
		parsed = unrcu_pointer(xchg(&slot->scope, RCU_INITIALIZER(parsed)));
		slot->budget.ppm = budget_ppm;
	} else {
		err = refuse(why, -EBUSY, "a budget and a scope are set before the start");
	}
	mutex_unlock(&slot->sites_lock);
	scope_free(parsed);
	return err;
}

static bool has_seen_outsider(const struct slot *slot)
{
	int cpu;

	if (!rcu_access_pointer(slot->scope))
		return false;
	for_each_possible_cpu(cpu)
		if (READ_ONCE(per_cpu_ptr(slot->cpus, cpu)->scope.has_seen_outsider))
			return true;
	return false;
}

void slot_describe(struct slot *slot, struct tc_slot_info *info)
{
	might_sleep();
	*info = (struct tc_slot_info){
		.id = slot->id,
		.state = smp_load_acquire(&slot->state),
		.needs = tc_program_needs(slot->program),
		.config = slot->config,
		.sites = READ_ONCE(slot->site_count),
		.is_native = tc_program_is_native(slot->program),
	};
	info->stop_cause = READ_ONCE(slot->stop_cause);
	info->errors = atomic64_read(&slot->errors);
	info->pool_failures = tc_pool_failures(slot->control->pool);
	info->memory = READ_ONCE(slot->quota.used);
	info->memory_max = READ_ONCE(slot->quota.limit);
	info->is_memory_full =
		tc_pool_is_full(slot->control->pool) || READ_ONCE(slot->lanes.lack_rings);
	for (u32 lane = 0; lane < lane_count(); lane++) {
		const struct tc_context *context = tc_program_context(slot->program, lane);

		info->lost_output += context ? READ_ONCE(context->lost_output) : 0;
	}
	if (slot->program->in_flight) {
		info->in_flight_drops = READ_ONCE(slot->program->in_flight->drops);
		info->unpaired = READ_ONCE(slot->program->in_flight->unpaired);
	}
	probe_list_total(&slot->probes, info);
	budget_describe(&slot->budget, info);
	stacks_describe(stacks_of(slot), info);
	exec_watch_describe(slot, info);
	info->seen = atomic_read(&slot->seen) | (has_seen_outsider(slot) ? TC_SEEN_OUTSIDER : 0);
}

void slots_wait_for_all(void)
{
	wait_var_event(&unfreed, !atomic_read(&unfreed));
}
