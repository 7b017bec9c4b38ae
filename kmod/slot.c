// SPDX-License-Identifier: GPL-2.0-or-later
/* Making and freeing slots, and the table of them. */
#include "kmod/slot.h"

#include <linux/glob.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "kmod/events.h"

#define MAX_HELD_MODULES 1024

struct held_module {
	struct list_head node;
	char pattern[TC_MAX_NAME];
};

/* Each slot here has a reference of its own, and one to the module. */
static DEFINE_XARRAY_ALLOC1(slots);
static DEFINE_MUTEX(slots_lock);
static u32 next_id = 1, count;
static atomic_t unfreed;

static void slot_free(struct kref *kref)
{
	struct slot *slot = container_of(kref, struct slot, kref);
	struct held_module *held, *next;

	list_for_each_entry_safe(held, next, &slot->held_modules, node)
		kfree(held);
	companion_unbind(slot);
	stacks_release(&slot->stacks);
	if (slot->program)
		tc_program_free(slot->program);
	rings_release(&slot->rings);
	accounts_release(&slot->accounts);
	sampler_release(&slot->sampler);
	free_percpu(slot->cpus);
	kfree(slot->scope);
	kvfree(slot->metadata.data);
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

static int enter(struct slot *slot, struct reason *why)
{
	int err;

	if (!try_module_get(THIS_MODULE))
		return refuse(why, -ENODEV, "the module is being unloaded");

	mutex_lock(&slots_lock);
	if (count == TC_MAX_SLOTS)
		err = refuse(why, -ENOSPC, "at most %u traces can run at once", TC_MAX_SLOTS);
	else
		err = min(xa_alloc_cyclic(&slots, &slot->id, slot, xa_limit_31b, &next_id,
					  GFP_KERNEL),
			  0);
	if (!err) {
		count++;
		kref_get(&slot->kref);
	}
	mutex_unlock(&slots_lock);

	if (err)
		module_put(THIS_MODULE);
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
	mutex_init(&slot->sites_lock);
	xa_init_flags(&slot->sites, XA_FLAGS_ALLOC1);
	INIT_LIST_HEAD(&slot->held_modules);
	stacks_init(&slot->stacks);
	budget_init(&slot->budget);
	slot_life_init(slot);

	err = load(slot, image, why) ?: enter(slot, why);
	if (err) {
		slot_put(slot);
		return err;
	}
	*ret = slot;
	return 0;
}

struct slot *slot_find(u32 id, bool or_next)
{
	unsigned long index = id;
	struct slot *slot;

	mutex_lock(&slots_lock);
	slot = xa_find(&slots, &index, or_next ? ULONG_MAX : id, XA_PRESENT);
	if (slot)
		kref_get(&slot->kref);
	mutex_unlock(&slots_lock);
	return slot;
}

/* The table's reference passes to the slot's life_work, for which the module's exit waits. */
static void remove_locked(struct slot *slot)
{
	if (xa_cmpxchg(&slots, slot->id, slot, NULL, 0) != slot)
		return;
	count--;
	kref_get(&slot->kref);
	set_bit(WISH_HASTE, &slot->wishes);
	slot_stop(slot, TC_STOP_REQUESTED);
	slot_wish(slot, WISH_REMOVE);
	slot_put(slot);
	module_put(THIS_MODULE);
}

void slot_remove(struct slot *slot)
{
	mutex_lock(&slots_lock);
	remove_locked(slot);
	mutex_unlock(&slots_lock);
}

void slots_remove_foreground(u32 creator)
{
	struct slot *slot;
	unsigned long id;

	mutex_lock(&slots_lock);
	xa_for_each(&slots, id, slot)
		if (slot->creator == creator && !(slot->config.flags & TC_SLOT_BACKGROUND))
			remove_locked(slot);
	mutex_unlock(&slots_lock);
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

int slot_hold_module(struct slot *slot, const char *pattern, struct reason *why)
{
	struct held_module *held;
	u32 others = 0;
	int err = 0;

	mutex_lock(&slots_lock);
	list_for_each_entry(held, &slot->held_modules, node) {
		if (strcmp(held->pattern, pattern) == 0)
			goto unlock;
		others++;
	}
	if (others >= MAX_HELD_MODULES) {
		err = refuse(why, -E2BIG, "a trace names at most %u modules", MAX_HELD_MODULES);
		goto unlock;
	}
	held = kmalloc(sizeof(*held), GFP_KERNEL);
	if (!held) {
		err = -ENOMEM;
		goto unlock;
	}
	strscpy(held->pattern, pattern, sizeof(held->pattern));
	list_add(&held->node, &slot->held_modules);
unlock:
	mutex_unlock(&slots_lock);
	return err;
}

bool slots_hold_module(const char *name)
{
	struct held_module *held;
	bool is_held = false;
	struct slot *slot;
	unsigned long id;

	mutex_lock(&slots_lock);
	xa_for_each(&slots, id, slot)
		list_for_each_entry(held, &slot->held_modules, node)
			is_held |= !READ_ONCE(slot->stop_cause) && glob_match(held->pattern, name);
	mutex_unlock(&slots_lock);
	return is_held;
}

void slot_exchange_metadata(struct slot *slot, struct blob *metadata)
{
	mutex_lock(&slots_lock);
	swap(slot->metadata, *metadata);
	mutex_unlock(&slots_lock);
}

int slot_read_metadata(struct slot *slot, int (*reader)(const struct blob *metadata, void *arg),
		       void *arg)
{
	int err;

	mutex_lock(&slots_lock);
	err = reader(&slot->metadata, arg);
	mutex_unlock(&slots_lock);
	return err;
}

void slots_finish_stacks(void)
{
	struct slot *slot;
	unsigned long id;

	mutex_lock(&slots_lock);
	xa_for_each(&slots, id, slot)
		stacks_place_was_bound(&slot->stacks);
	mutex_unlock(&slots_lock);
}

void slots_announce_all(void)
{
	struct slot *slot;
	unsigned long id;

	xa_for_each(&slots, id, slot) {
		event_post(TC_EVENT_SLOT, id);
		event_post(TC_EVENT_STACKS, id);
	}
}

u32 slots_count(void)
{
	return READ_ONCE(count);
}

void slots_wait_for_all(void)
{
	wait_var_event(&unfreed, !atomic_read(&unfreed));
}
