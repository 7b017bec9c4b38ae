// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/quota.h"

#include <linux/mm.h>
#include <linux/moduleparam.h>

#define DEFAULT_SHARE_OF_RAM 10

struct tc_quota all_slots_quota;
module_param_named(memory_max, all_slots_quota.limit, ullong, 0644);
MODULE_PARM_DESC(memory_max, "Bytes that all traces together may take (default: a tenth of RAM)");

int quota_init(void)
{
	if (!all_slots_quota.limit)
		all_slots_quota.limit = (u64)totalram_pages() / DEFAULT_SHARE_OF_RAM << PAGE_SHIFT;
	return 0;
}

int quota_explain(const struct tc_quota *quota, int err, struct reason *why)
{
	if (err != -EDQUOT && err != -ENOSPC)
		return err;
	if (!why)
		return err == -EDQUOT ? err : -ENOMEM;
	if (err == -EDQUOT)
		return refuse(
			why, err,
			"MemoryMax is %lluK, but with this machine's %u CPUs the trace needs more",
			quota->limit >> 10, num_online_cpus());
	return refuse(why, -ENOMEM,
		      "all traces together have reached their memory limit of %lluK; "
		      "detach some, or raise /sys/module/tracectl/parameters/memory_max",
		      READ_ONCE(all_slots_quota.limit) >> 10);
}

int quota_charge(struct tc_quota *quota, size_t bytes, struct reason *why)
{
	return quota_explain(quota, tc_quota_charge(quota, bytes), why);
}
