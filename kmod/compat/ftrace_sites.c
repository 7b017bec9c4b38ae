// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Without ftrace_set_filter_ips(), sites are added one at a time. Each time ftrace copies the
 * filter and, if it is registered, goes through every function of the kernel: minutes for a wide
 * wildcard. So a large batch goes into parts, each an ftrace_ops with the same callback, which is
 * filled before it is registered and unregistered as a whole.
 */
#include "kmod/compat/ftrace_sites.h"

#include <linux/bsearch.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "kmod/compat/ftrace.h"

#if !HAVE_FTRACE_SET_FILTER_IPS

/* Filling a part takes time by the square of its size, and unregistering it a tenth of a second. */
#define PART_SITES 500U
#define MIN_PART_SITES 16U

struct part {
	struct ftrace_ops ops;
	struct hlist_node node, retired_node;
	u32 count;
	DECLARE_BITMAP(wanted, PART_SITES);
	DECLARE_BITMAP(in_filter, PART_SITES);
	unsigned long sites[]; /* sorted */
};

static int compare_sites(const void *a, const void *b)
{
	unsigned long left = *(const unsigned long *)a, right = *(const unsigned long *)b;

	return (left > right) - (left < right);
}

static int set_site(struct ftrace_ops *ops, unsigned long site, bool is_removal)
{
	cond_resched();
	return ftrace_set_filter_ip(ops, site, is_removal, false);
}

static void part_free(struct part *part)
{
	ftrace_ops_free_filter(&part->ops);
	kfree(part);
}

static int add_part(struct ftrace_sites *set, const unsigned long *sites, u32 count)
{
	struct part *part = kzalloc(struct_size(part, sites, count), GFP_KERNEL);
	int err = 0;

	if (!part)
		return -ENOMEM;
	part->ops.func = set->ops.func;
	part->ops.flags = FTRACE_CALLBACK_FLAGS;
	part->count = count;
	memcpy(part->sites, sites, count * sizeof(*sites));
	sort(part->sites, count, sizeof(*sites), compare_sites, NULL);
	bitmap_set(part->wanted, 0, count);
	bitmap_set(part->in_filter, 0, count);

	for (u32 i = 0; !err && i < count; i++)
		err = set_site(&part->ops, sites[i], false);
	if (!err)
		err = register_ftrace_function(&part->ops);
	if (err)
		part_free(part);
	else
		hlist_add_head_rcu(&part->node, &set->parts);
	return err;
}

int ftrace_sites_add(struct ftrace_sites *set, unsigned long *sites, u32 count)
{
	for (u32 done = 0, step; done < count; done += step) {
		int err;

		step = count - done < MIN_PART_SITES ? 1 : min(count - done, PART_SITES);
		err = step == 1 ? set_site(&set->ops, sites[done], false) :
				  add_part(set, sites + done, step);
		if (err) {
			ftrace_sites_remove(set, sites, done);
			return err;
		}
	}
	return 0;
}

static bool unwant(struct part *part, unsigned long site)
{
	const unsigned long *found =
		bsearch(&site, part->sites, part->count, sizeof(site), compare_sites);

	return found && __test_and_clear_bit(found - part->sites, part->wanted);
}

int ftrace_sites_remove(struct ftrace_sites *set, unsigned long *sites, u32 count)
{
	int err = 0;

	for (u32 i = 0; i < count; i++) {
		struct part *part;

		hlist_for_each_entry(part, &set->parts, node)
			if (unwant(part, sites[i]))
				break;
		if (!part)
			err = set_site(&set->ops, sites[i], true) ?: err;
	}
	return err;
}

static int remove_unwanted(struct part *part)
{
	int err = 0;
	u32 i;

	for_each_set_bit(i, part->in_filter, part->count)
	{
		if (test_bit(i, part->wanted))
			continue;
		err = set_site(&part->ops, part->sites[i], true) ?: err;
		__clear_bit(i, part->in_filter);
	}
	return err;
}

/* Unregistering frees the trampoline, and does not wait for a callback that sleeps. */
static void free_retired(struct ftrace_sites *set)
{
	struct hlist_node *next;
	struct part *part;

	if (hlist_empty(&set->retired))
		return;
	synchronize_rcu_expedited();
	if (atomic_read(&set->pins))
		return;
	hlist_for_each_entry_safe(part, next, &set->retired, retired_node) {
		hlist_del(&part->retired_node);
		unregister_ftrace_function(&part->ops);
		part_free(part);
	}
}

int ftrace_sites_flush(struct ftrace_sites *set, unsigned long sentinel)
{
	struct hlist_node *next;
	struct part *part;
	int err = 0;

	hlist_for_each_entry_safe(part, next, &set->parts, node) {
		if (!bitmap_empty(part->wanted, part->count)) {
			err = remove_unwanted(part) ?: err;
			continue;
		}
		/* An empty filter would mean every function. */
		err = ftrace_set_filter_ip(&part->ops, sentinel, false, true) ?: err;
		hlist_del_rcu(&part->node);
		hlist_add_head(&part->retired_node, &set->retired);
	}
	free_retired(set);
	return err;
}

bool ftrace_sites_own_trampoline(const struct ftrace_sites *set, unsigned long address)
{
	const struct part *part;

	hlist_for_each_entry_rcu_notrace(part, &set->parts, node)
		if (is_in_trampoline_of(&part->ops, address))
			return true;
	return is_in_trampoline_of(&set->ops, address);
}

#endif
