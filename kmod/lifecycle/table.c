// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/table.h"

#include <linux/glob.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "kmod/base/events.h"
#include "kmod/lifecycle/states.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/sites/sites.h"
#include "kmod/unwind/stacks.h"

#define MAX_HELD_MODULES 1024

struct held_module {
	struct list_head node;
	char pattern[TC_MAX_NAME];
};

/* Each slot here has a reference of its own, and one to the module. */
static DEFINE_XARRAY_ALLOC1(slots);
static DEFINE_MUTEX(slots_lock);
static u32 next_id = 1, count;

int slot_table_enter(struct slot *slot, struct reason *why)
{
	int err;

	might_sleep();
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

void slot_table_release(struct slot *slot)
{
	struct held_module *held, *next;

	list_for_each_entry_safe(held, next, &slot->held_modules, node)
		kfree(held);
	kvfree(slot->metadata.data);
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
	lockdep_assert_held(&slots_lock);
	if (xa_cmpxchg(&slots, slot->id, slot, NULL, 0) != slot)
		return;
	count--;
	kref_get(&slot->kref);
	set_bit(REQUEST_FORCE_STOP, &slot->requests);
	slot_stop(slot, TC_STOP_REQUESTED);
	slot_request(slot, REQUEST_REMOVE);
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

static bool slots_hold_module(const char *name)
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

static int kernel_code_changed(struct notifier_block *block, unsigned long event, void *data)
{
	struct kernel_code *code = data;

	if (event == KERNEL_CODE_LOADING)
		return slots_hold_module(code->mapped.path) ? NOTIFY_STOP : NOTIFY_DONE;
	sites_drop_vanished(code);
	return NOTIFY_OK;
}

int slots_follow_modules(void)
{
	static struct notifier_block notifier = { .notifier_call = kernel_code_changed };

	return kernel_code_register_notifier(&notifier);
}

void slot_swap_metadata(struct slot *slot, struct blob *metadata)
{
	mutex_lock(&slots_lock);
	swap(slot->metadata, *metadata);
	/* A trace that is at its limit must still be adoptable. */
	tc_quota_force(&slot->quota, (u64)slot->metadata.size - metadata->size);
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
		stacks_object_was_bound(stacks_of(slot));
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
