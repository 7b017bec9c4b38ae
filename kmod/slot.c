// SPDX-License-Identifier: GPL-2.0-or-later
/* Making, describing and freeing slots. */
#include "kmod/slot.h"

#include <linux/log2.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "kmod/slot_table.h"

static atomic_t unfreed;

static void slot_free(struct kref *kref)
{
	struct slot *slot = container_of(kref, struct slot, kref);

	companion_unbind(slot);
	stacks_release(&slot->stacks);
	if (slot->program)
		tc_program_free(slot->program);
	rings_release(&slot->rings);
	accounts_release(&slot->accounts);
	sampler_release(&slot->sampler);
	free_percpu(slot->cpus);
	kfree(slot->scope);
	slot_table_release(slot);
	slot_memory_release(slot);
	kfree(slot);
	if (atomic_dec_and_test(&unfreed))
		wake_up_var(&unfreed);
}

void slot_put(struct slot *slot)
{
	kref_put(&slot->kref, slot_free);
}

/* The probe interfaces do not look at lockdown, and its level may rise at any time. */
int slot_check_lockdown(const struct slot *slot, struct reason *why)
{
	if (security_locked_down(LOCKDOWN_KPROBES) ||
	    security_locked_down(LOCKDOWN_BPF_READ_KERNEL))
		return refuse(
			why, -EPERM,
			"the kernel is locked down for confidentiality, which forbids tracing");
	if (tc_program_needs(slot->program) & TC_NEED_GURU &&
	    (security_locked_down(LOCKDOWN_BPF_WRITE_USER) ||
	     security_locked_down(LOCKDOWN_DEV_MEM)))
		return refuse(why, -EPERM,
			      "the kernel is locked down, which forbids scripts that change it");
	return 0;
}

static int check_config(const struct tc_slot_config *config, struct reason *why)
{
	if (config->flags & ~(TC_SLOT_BACKGROUND | TC_SLOT_GURU | TC_SLOT_TIMED) ||
	    config->kernel_unwinder > TC_UNWINDER_NATIVE)
		return refuse(why, -EINVAL,
			      "the slot has an option that this module does not know");
	if (!is_power_of_2(config->ring_size) || config->ring_size < TC_RING_MIN_SIZE ||
	    config->ring_size > TC_RING_MAX_SIZE)
		return refuse(why, -EINVAL, "a ring's size is a power of two from %u KiB to %u MiB",
			      TC_RING_MIN_SIZE >> 10, TC_RING_MAX_SIZE >> 20);
	if (config->limits.max_backtrace > TC_MAX_DEPTH)
		return refuse(why, -E2BIG, "MAXBACKTRACE is at most %u", TC_MAX_DEPTH);
	return 0;
}

static int connect_lanes(struct slot *slot)
{
	int cpu, err = rings_init(&slot->rings, lane_count(), slot->config.ring_size);

	if (err)
		return err;
	slot->cpus = alloc_percpu(struct slot_cpu);
	if (!slot->cpus)
		return -ENOMEM;

	for (u32 lane = 0; lane < lane_count(); lane++) {
		struct tc_context *context = tc_program_context(slot->program, lane);

		context->host = slot;
		context->needs_care = true;
		tc_ring_init(&context->ring, slot->rings.mapping, lane_count(), slot->rings.size,
			     lane);
	}
	for_each_possible_cpu(cpu) {
		per_cpu_ptr(slot->cpus, cpu)->context = tc_program_context(slot->program, cpu);
		per_cpu_ptr(slot->cpus, cpu)->random = get_random_u64();
	}
	slot->control = tc_program_context(slot->program, lane_count() - 1);
	return 0;
}

static int load(struct slot *slot, const struct blob *image, struct reason *why)
{
	int err = tc_program_load(image->data, image->size, &slot->config.limits, lane_count(),
				  &slot->program, why->text, sizeof(why->text));

	if (err)
		return err;
	slot->config.limits = *tc_program_limits(slot->program);
	if (tc_program_needs(slot->program) & TC_NEED_GURU && !(slot->config.flags & TC_SLOT_GURU))
		return refuse(why, -EPERM, "the script changes the system, which needs -g");
	return slot_check_lockdown(slot, why) ?: connect_lanes(slot) ?: stacks_alloc(slot);
}

static bool disable;
module_param(disable, bool, 0444);
MODULE_PARM_DESC(disable, "Refuse every trace");

int slot_create(const char *name, const struct tc_slot_config *config, const struct blob *image,
		u32 creator, struct slot **ret, struct reason *why)
{
	struct slot *slot;
	int err = check_config(config, why);

	if (err)
		return err;
	if (disable)
		return refuse(why, -EPERM, "the module was loaded with disable=1");
	slot = kzalloc(sizeof(*slot), GFP_KERNEL);
	if (!slot)
		return -ENOMEM;

	atomic_inc(&unfreed);
	kref_init(&slot->kref);
	strscpy(slot->name, name, sizeof(slot->name));
	slot->config = *config;
	slot->creator = creator;
	slot_memory_init(slot);
	mutex_init(&slot->sites_lock);
	xa_init_flags(&slot->sites, XA_FLAGS_ALLOC1);
	INIT_LIST_HEAD(&slot->held_modules);
	stacks_init(&slot->stacks);
	budget_init(&slot->budget);
	slot_life_init(slot);

	err = load(slot, image, why) ?: slot_table_enter(slot, why);
	if (err) {
		slot_put(slot);
		return err;
	}
	*ret = slot;
	return 0;
}

int slot_confine(struct slot *slot, u32 budget_ppm, const char *scope, struct reason *why)
{
	char *copy;
	int err = 0;

	if (budget_ppm > TC_WHOLE_BUDGET)
		return refuse(why, -ERANGE, "a CPU budget is at most 100%%");
	copy = kstrdup(scope, GFP_KERNEL);
	if (scope && !copy)
		return -ENOMEM;

	mutex_lock(&slot->sites_lock);
	if (slot->sites_state == SITES_UNARMED) {
		swap(slot->scope, copy);
		slot->budget.ppm = budget_ppm;
	} else {
		err = refuse(why, -EBUSY, "a budget and a scope are set before the start");
	}
	mutex_unlock(&slot->sites_lock);
	kfree(copy);
	return err;
}

static bool is_jitted(const struct tc_program *program)
{
	const struct tc_native *handler;

	/* platform.c gives the instructions only to the kernel's interpreter. */
	for (u32 i = 0; (handler = tc_program_handler(program, i)); i++)
		if (handler->argument)
			return false;
	return true;
}

void slot_describe(struct slot *slot, struct tc_slot_info *info)
{
	*info = (struct tc_slot_info){
		.id = slot->id,
		.state = smp_load_acquire(&slot->state),
		.needs = tc_program_needs(slot->program),
		.config = slot->config,
		.sites = READ_ONCE(slot->site_count),
		.is_native = is_jitted(slot->program),
	};
	info->stop_cause = READ_ONCE(slot->stop_cause);
	info->errors = atomic64_read(&slot->errors);
	info->pool_failures = tc_pool_failures(slot->control->pool);
	info->memory = tc_pool_size(slot->control->pool) + rings_bytes(&slot->rings);
	for (u32 lane = 0; lane < lane_count(); lane++)
		info->lost_output +=
			READ_ONCE(tc_program_context(slot->program, lane)->lost_output);
	accounts_total(&slot->accounts, info);
	budget_describe(&slot->budget, info);
	stacks_describe(&slot->stacks, info);
}

void slots_wait_for_all(void)
{
	wait_var_event(&unfreed, !atomic_read(&unfreed));
}
