/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The counters of one probe, as the script names it. All of its sites share them, and they outlast
 * the sites, so a module that comes back goes on counting where it left off.
 */
#pragma once

#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/percpu.h>

#include "kmod/budget/cpu_meter.h"
#include "uapi/tracectl.h"

struct slot;

struct counters {
	struct tc_context *context; /* the slot's, for this CPU */
	u64 runs;		    /* those that then lost their lock or their output too */
	struct meter meter;
	u64 errors;
	atomic64_t lost[TC_LOSS_COUNT];
};

/* Only this much is spent on a CPU that has never been online. */
struct account_cpu {
	struct counters *counters;
};

struct account {
	struct account_cpu __percpu *cpus;
	struct hlist_node node;
	struct account *next; /* in order of creation */
	char name[];
};

/* Accounts are added under the slot's sites_lock and that of its lanes, and never removed, so
 * readers need no lock. */
struct accounts {
	struct account *first, *last;
	u32 count;
	DECLARE_HASHTABLE(by_name, 7);
};

/* May sleep. Finds or makes it; NULL without memory. */
struct account *account_get(struct slot *slot, const char *name);
/* Under the lock of the slot's lanes. */
int accounts_add_cpu(struct slot *slot, unsigned int cpu);
void accounts_release(struct accounts *accounts);

static inline struct account *account_first(const struct accounts *accounts)
{
	return smp_load_acquire(&accounts->first);
}

static inline struct account *account_next(const struct account *account)
{
	return smp_load_acquire(&account->next);
}

void account_describe(const struct account *account, struct tc_account *ret);
/* Adds the sums over all accounts to info. */
void accounts_total(const struct accounts *accounts, struct tc_slot_info *info);
