/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel memory that one slot may take. */
#pragma once

#include "kmod/base/quota.h"

struct site;
struct slot;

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

/* For a kind's init: charges the slot until the site is freed. */
int site_charge_memory(struct site *site, size_t bytes, struct reason *why);
/* May sleep. For a lane. A CPU that comes later gets it beyond the limits. NULL with *err set. */
void *lane_alloc(struct slot *slot, size_t size, int *err);
