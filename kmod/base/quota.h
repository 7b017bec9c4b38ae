/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The limit on the kernel memory of all slots together, and charging a slot's quota under it. */
#pragma once

#include <linux/gfp.h>

#include "kmod/base/reason.h"
#include "runtime/quota.h"

/* A trace goes without rather than have the OOM killer make room for it. */
#define GFP_SLOT (GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* What alloc_percpu() takes. */
#define percpu_bytes(type) (sizeof(type) * num_possible_cpus())

extern struct tc_quota all_slots_quota;

int quota_init(void);

/* Any context. Returns 0, -EDQUOT at the quota's own limit, or -ENOMEM. why may be NULL. */
int quota_charge(struct tc_quota *quota, size_t bytes, struct reason *why);
/* Turns a failure of runtime/quota.h into the same, with its reason. Passes on any other result. */
int quota_explain(const struct tc_quota *quota, int err, struct reason *why);
