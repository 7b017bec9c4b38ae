// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/quota.h"

static bool charge_one(struct tc_quota *quota, u64 bytes)
{
	u64 used;

	do {
		used = READ_ONCE(quota->used);
		if (used + bytes > READ_ONCE(quota->limit))
			return false;
	} while (cmpxchg(&quota->used, used, used + bytes) != used);
	return true;
}

int tc_quota_charge(struct tc_quota *quota, u64 bytes)
{
	for (struct tc_quota *at = quota; at; at = at->parent) {
		if (charge_one(at, bytes))
			continue;
		for (struct tc_quota *charged = quota; charged != at; charged = charged->parent)
			tc_atomic_add(&charged->used, -bytes);
		return at == quota ? -EDQUOT : -ENOSPC;
	}
	return 0;
}

void tc_quota_force(struct tc_quota *quota, u64 bytes)
{
	for (; quota; quota = quota->parent)
		tc_atomic_add(&quota->used, bytes);
}

void tc_quota_uncharge(struct tc_quota *quota, u64 bytes)
{
	tc_quota_force(quota, -bytes);
}

u64 tc_quota_room(const struct tc_quota *quota)
{
	u64 room = U64_MAX;

	for (; quota; quota = quota->parent) {
		u64 limit = READ_ONCE(quota->limit), used = READ_ONCE(quota->used);

		room = min_t(u64, room, used < limit ? limit - used : 0);
	}
	return room;
}

void *tc_quota_alloc(struct tc_quota *quota, size_t size, int *err)
{
	int refusal = tc_quota_charge(quota, tc_alloc_size(size));
	void *memory = refusal ? NULL : tc_alloc(size);

	might_sleep();
	if (memory)
		return memory;
	if (!refusal)
		tc_quota_uncharge(quota, tc_alloc_size(size));
	*err = refusal ? refusal : -ENOMEM;
	return NULL;
}
