/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel memory that each slot may take, and all slots together. */
#pragma once

#include "kmod/reason.h"
#include "kmod/uapi.h"

struct slot;

void memory_limit_init(void);

/* Needs the slot's config. */
void slot_memory_init(struct slot *slot);
/* Gives back all that the slot has been charged. */
void slot_memory_release(struct slot *slot);

/* Any context. Returns 0 or -ENOMEM. why may be NULL. */
int slot_charge_memory(struct slot *slot, size_t bytes, struct reason *why);
void slot_uncharge_memory(struct slot *slot, size_t bytes);
/* Gives the reason for a failure of runtime/quota.h, as -ENOMEM. Passes on any other result. */
int slot_explain_memory(const struct slot *slot, int err, struct reason *why);

/* What alloc_percpu() takes. */
#define percpu_bytes(type) (sizeof(type) * num_possible_cpus())
