/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts bytes against a limit, and against those of its parents. Safe in any context. */
#pragma once

#include "runtime/platform.h"

struct tc_quota {
	u64 used, limit;
	struct tc_quota *parent; /* or NULL */
};

/* Returns 0, -EDQUOT at the quota's own limit, or -ENOSPC at a parent's. */
int tc_quota_charge(struct tc_quota *quota, u64 bytes);
/* For memory that cannot be done without. */
void tc_quota_force(struct tc_quota *quota, u64 bytes);
void tc_quota_uncharge(struct tc_quota *quota, u64 bytes);
/* What the quota itself and its parents still allow. */
u64 tc_quota_room(const struct tc_quota *quota);

/*
 * May sleep. Zeroed memory that stays charged until the quota's owner gives up all at once.
 * On failure, sets *err as tc_quota_charge() would, or to -ENOMEM.
 */
void *tc_quota_alloc(struct tc_quota *quota, size_t size, int *err);
