// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/probe_stats.h"

#include <linux/slab.h>
#include <linux/stringhash.h>

#include "kmod/slot/slot.h"

/* Whole cache lines, so that CPUs share none. */
#define COUNTERS_SIZE L1_CACHE_ALIGN(sizeof(struct counters))

static struct account *find(struct accounts *accounts, const char *name, u32 hash)
{
	struct account *account;

	hash_for_each_possible(accounts->by_name, account, node, hash)
		if (strcmp(account->name, name) == 0)
			return account;
	return NULL;
}

static int add_counters(struct slot *slot, struct account *account, unsigned int cpu)
{
	struct counters **own = &per_cpu_ptr(account->cpus, cpu)->counters, *counters;
	struct tc_context *context = per_cpu_ptr(slot->cpus, cpu)->context;

	if (*own || !context)
		return 0;
	counters = kzalloc_node(COUNTERS_SIZE, GFP_SLOT, cpu_to_node(cpu));
	if (!counters)
		return -ENOMEM;
	tc_quota_force(&slot->quota, tc_alloc_size(COUNTERS_SIZE));
	counters->context = context;
	smp_store_release(own, counters);
	return 0;
}

int accounts_add_cpu(struct slot *slot, unsigned int cpu)
{
	int err = 0;

	for (struct account *at = slot->accounts.first; at && !err; at = at->next)
		err = add_counters(slot, at, cpu);
	return err;
}

static void account_free(struct account *account)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (account->cpus)
			kfree(per_cpu_ptr(account->cpus, cpu)->counters);
	free_percpu(account->cpus);
	kfree(account);
}

/* It is charged beyond the limits, which the caller's site then finds exceeded. */
static struct account *create(struct slot *slot, const char *name, u32 hash)
{
	struct accounts *accounts = &slot->accounts;
	struct account **end = accounts->last ? &accounts->last->next : &accounts->first;
	struct account *account;
	size_t size = struct_size(account, name, strlen(name) + 1);
	int cpu, err;

	account = kzalloc(size, GFP_SLOT);
	if (!account)
		return NULL;
	memcpy(account->name, name, strlen(name));
	account->cpus = alloc_percpu(struct account_cpu);
	err = account->cpus ? 0 : -ENOMEM;

	mutex_lock(&slot->lanes.lock);
	for_each_possible_cpu(cpu)
		err = err ?: add_counters(slot, account, cpu);
	if (!err)
		smp_store_release(end, account);
	mutex_unlock(&slot->lanes.lock);
	if (err) {
		account_free(account);
		return NULL;
	}

	tc_quota_force(&slot->quota, kmalloc_size_roundup(size) + percpu_bytes(struct account_cpu));
	hash_add(accounts->by_name, &account->node, hash);
	accounts->last = account;
	accounts->count++;
	return account;
}

struct account *account_get(struct slot *slot, const char *name)
{
	u32 hash = full_name_hash(NULL, name, strlen(name));
	struct account *account = find(&slot->accounts, name, hash);

	if (account)
		return account;
	if (slot->accounts.count < TC_MAX_ACCOUNTS)
		return create(slot, name, hash);
	return slot->accounts.count > TC_MAX_ACCOUNTS ? slot->accounts.last :
							create(slot, TC_OTHER_PROBES, 0);
}

void accounts_release(struct accounts *accounts)
{
	struct account *account;

	while ((account = accounts->first)) {
		accounts->first = account->next;
		account_free(account);
	}
}

static void add_cpu(struct tc_account *sum, const struct counters *cpu)
{
	u64 lost[TC_LOSS_COUNT], runs;

	/* A run is counted before its loss, so it is read after. */
	for (u32 i = 0; i < TC_LOSS_COUNT; i++) {
		lost[i] = atomic64_read_acquire(&cpu->lost[i]);
		sum->lost[i] += lost[i];
	}
	runs = READ_ONCE(cpu->runs);
	sum->handled += runs - min(runs, lost[TC_LOSS_RING] + lost[TC_LOSS_LOCK]);
	sum->errors += READ_ONCE(cpu->errors);
	sum->cpu_ns += READ_ONCE(cpu->meter.total_ns);
}

static void add_account(struct tc_account *sum, const struct account *account)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		const struct counters *counters =
			smp_load_acquire(&per_cpu_ptr(account->cpus, cpu)->counters);

		if (counters)
			add_cpu(sum, counters);
	}
	cond_resched();
}

void account_describe(const struct account *account, struct tc_account *ret)
{
	memset(ret, 0, sizeof(*ret));
	strscpy(ret->name, account->name, sizeof(ret->name));
	add_account(ret, account);
}

void accounts_total(const struct accounts *accounts, struct tc_slot_info *info)
{
	struct tc_account sum = {};

	for (struct account *at = account_first(accounts); at; at = account_next(at))
		add_account(&sum, at);
	info->hits = sum.handled + sum.lost[TC_LOSS_RING] + sum.lost[TC_LOSS_LOCK];
	info->skipped_reentry = sum.lost[TC_LOSS_REENTRY];
	info->skipped_lock = sum.lost[TC_LOSS_LOCK];
	info->skipped_budget = sum.lost[TC_LOSS_BUDGET];
	info->missed_returns = sum.lost[TC_LOSS_RETURN];
	info->cpu_ns = sum.cpu_ns;
}
