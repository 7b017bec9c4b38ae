// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/memory_limit.h"

#include "kmod/slot/site.h"
#include "kmod/slot/slot.h"
#include "runtime/abi/limits.h"

void slot_memory_init(struct slot *slot)
{
	slot->quota.parent = &all_slots_quota;
	slot->quota.limit =
		slot->config.memory_max ?: max(slot->config.limits.memory_max, TC_DEFAULT_MEMORY);
}

void slot_memory_release(struct slot *slot)
{
	tc_quota_uncharge(&slot->quota, slot->quota.used);
}

int slot_charge_memory(struct slot *slot, size_t bytes, struct reason *why)
{
	return quota_charge(&slot->quota, bytes, why);
}

void slot_uncharge_memory(struct slot *slot, size_t bytes)
{
	tc_quota_uncharge(&slot->quota, bytes);
}

static void raise_default_limit(struct slot *slot, s64 bytes)
{
	if (!slot->config.memory_max)
		WRITE_ONCE(slot->quota.limit, slot->quota.limit + bytes);
}

int slot_charge_ring(struct slot *slot, size_t bytes)
{
	int err;

	lockdep_assert_held(&slot->lanes.lock);
	raise_default_limit(slot, bytes);
	err = tc_quota_charge(&slot->quota, bytes);
	if (err)
		raise_default_limit(slot, -bytes);
	return err;
}

void slot_uncharge_ring(struct slot *slot, size_t bytes)
{
	tc_quota_uncharge(&slot->quota, bytes);
	raise_default_limit(slot, -bytes);
}

int site_charge_memory(struct site *site, size_t bytes, struct reason *why)
{
	int err = slot_charge_memory(site->slot, bytes, why);

	if (!err)
		site->memory += bytes;
	return err;
}

void *lane_alloc(struct slot *slot, size_t size, int *err)
{
	void *memory;

	lockdep_assert_held(&slot->lanes.lock);
	if (!slot->lanes.are_made)
		return tc_quota_alloc(&slot->quota, size, err);
	memory = tc_alloc(size);
	if (memory)
		tc_quota_force(&slot->quota, tc_alloc_size(size));
	else
		*err = -ENOMEM;
	return memory;
}
