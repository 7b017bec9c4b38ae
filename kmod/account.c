// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/account.h"

#include <linux/slab.h>
#include <linux/stringhash.h>

#include "kmod/slot.h"

static struct account *find(struct accounts *accounts, const char *name, u32 hash)
{
	struct account *account;

	hash_for_each_possible(accounts->by_name, account, node, hash)
		if (strcmp(account->name, name) == 0)
			return account;
	return NULL;
}

static struct account *create(struct slot *slot, const char *name, u32 hash)
{
	struct accounts *accounts = &slot->accounts;
	struct account *account = kzalloc(struct_size(account, name, strlen(name) + 1), GFP_KERNEL);
	struct account **end = accounts->last ? &accounts->last->next : &accounts->first;
	int cpu;

	if (!account)
		return NULL;
	account->cpus = alloc_percpu(struct account_cpu);
	if (!account->cpus) {
		kfree(account);
		return NULL;
	}
	memcpy(account->name, name, strlen(name));
	for_each_possible_cpu(cpu)
		per_cpu_ptr(account->cpus, cpu)->context = per_cpu_ptr(slot->cpus, cpu)->context;

	hash_add(accounts->by_name, &account->node, hash);
	smp_store_release(end, account);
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
		free_percpu(account->cpus);
		kfree(account);
	}
}

static void add_cpu(struct tc_account *sum, const struct account_cpu *cpu)
{
	u64 lost[TC_LOSS_COUNT], runs;

	/* A run is counted before its loss, so it is read after. */
	for (u32 i = 0; i < TC_LOSS_COUNT; i++) {
		lost[i] = smp_load_acquire(&cpu->lost[i]);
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

	for_each_possible_cpu(cpu)
		add_cpu(sum, per_cpu_ptr(account->cpus, cpu));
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
