// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/kretprobe/pool.h"

#include "kmod/hooks/ftrace_filter.h"
#include "kmod/hooks/kretprobe/objpool.h"
#include "kmod/hooks/kretprobe/trampoline.h"

int kretprobe_pool_charge(struct kretprobe_pool *self, size_t bytes, struct reason *why)
{
	int err = quota_charge(self->quota, bytes, why);

	if (!err)
		self->charged += bytes;
	return err;
}

/* Registers the probe with that many instances, which are charged as if allocated one by one. */
int kretprobe_pool_fill(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	size_t each = tc_alloc_size(sizeof(struct kretprobe_instance) + self->probe.data_size);
	int err = kretprobe_pool_charge(self, calls * each, why);

	if (err)
		return err;
	self->probe.kp.addr = (kprobe_opcode_t *)sentinel_for_returns;
	self->probe.kp.flags = KPROBE_FLAG_DISABLED;
	self->probe.maxactive = calls;
	err = register_kretprobe(&self->probe);
	return err ? refuse(why, err, "the kernel gives no return probe (error %d)", err) : 0;
}

static int set_up(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	if (HAVE_KRETPROBE_OBJPOOL)
		return objpool_set_up(self, calls, why);
	if (!HAVE_KRETPROBE_TASK_LIST)
		return hashed_set_up(self, calls, why);
	return kretprobe_pool_fill(self, calls, why);
}

int kretprobe_pool_register(struct kretprobe_pool *self, u32 calls, struct reason *why)
{
	int err = kretprobe_find_trampoline(why);

	if (!err)
		err = kretprobe_pool_charge(self, tc_alloc_size(sizeof(*self)), why);
	if (!err)
		err = set_up(self, calls, why);
	if (err)
		tc_quota_uncharge(self->quota, self->charged);
	return err;
}

void kretprobe_pools_unregister(struct kretprobe **probes, u32 count)
{
	if (HAVE_KRETPROBE_OBJPOOL)
		objpool_unregister(probes, count);
	else if (!HAVE_KRETPROBE_TASK_LIST)
		hashed_unregister(probes, count);
	else
		unregister_kretprobes(probes, count);
	for (u32 i = 0; i < count; i++)
		tc_quota_uncharge(kretprobe_pool_of(probes[i])->quota,
				  kretprobe_pool_of(probes[i])->charged);
}
