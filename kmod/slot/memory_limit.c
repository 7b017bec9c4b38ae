// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/memory_limit.h"

#include <linux/mm.h>
#include <linux/moduleparam.h>

#include "kmod/slot/slot.h"
#include "runtime/abi/limits.h"

#define DEFAULT_SHARE_OF_RAM 10

struct tc_quota all_slots_quota;
module_param_named(memory_max, all_slots_quota.limit, ullong, 0644);
MODULE_PARM_DESC(memory_max, "Bytes that all traces together may take (default: a tenth of RAM)");

void memory_limit_init(void)
{
	if (!all_slots_quota.limit)
		all_slots_quota.limit = (u64)totalram_pages() / DEFAULT_SHARE_OF_RAM << PAGE_SHIFT;
}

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

int slot_explain_memory(const struct slot *slot, int err, struct reason *why)
{
	if (err != -EDQUOT && err != -ENOSPC)
		return err;
	if (!why)
		return err == -EDQUOT ? err : -ENOMEM;
	if (err == -EDQUOT)
		return refuse(
			why, err,
			"MemoryMax is %lluK, but with this machine's %u CPUs the trace needs more",
			slot->quota.limit >> 10, num_online_cpus());
	return refuse(why, -ENOMEM,
		      "all traces together have reached their memory limit of %lluK; "
		      "detach some, or raise /sys/module/tracectl/parameters/memory_max",
		      READ_ONCE(all_slots_quota.limit) >> 10);
}

int slot_charge_memory(struct slot *slot, size_t bytes, struct reason *why)
{
	return slot_explain_memory(slot, tc_quota_charge(&slot->quota, bytes), why);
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
