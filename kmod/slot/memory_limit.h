/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel memory that each slot may take, and all slots together. */
#pragma once

#include <linux/gfp.h>

#include "kmod/base/reason.h"
#include "runtime/quota.h"

/* A trace goes without rather than have the OOM killer make room for it. */
#define GFP_SLOT (GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct slot;

extern struct tc_quota all_slots_quota;

void memory_limit_init(void);

/* Needs the slot's config. */
void slot_memory_init(struct slot *slot);
/* Gives back all that the slot has been charged. */
void slot_memory_release(struct slot *slot);

/* Any context. Returns 0, -EDQUOT for its own limit, or -ENOMEM. why may be NULL. */
int slot_charge_memory(struct slot *slot, size_t bytes, struct reason *why);
void slot_uncharge_memory(struct slot *slot, size_t bytes);
/* May sleep. The default limit grows by each ring. Returns what tc_quota_charge() does. */
int slot_charge_ring(struct slot *slot, size_t bytes);
void slot_uncharge_ring(struct slot *slot, size_t bytes);
/* Gives the reason for a failure of runtime/quota.h, likewise. Passes on any other result. */
int slot_explain_memory(const struct slot *slot, int err, struct reason *why);

/* What alloc_percpu() takes. */
#define percpu_bytes(type) (sizeof(type) * num_possible_cpus())
