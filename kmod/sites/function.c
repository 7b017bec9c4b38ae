// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Entries of kernel functions. One ftrace_ops serves all slots, so that each function calls it
 * directly however many trace it. Changes are made under kernel_code_lock.
 */
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "kmod/filter.h"
#include "kmod/sites/kinds.h"
#include "kmod/arch.h"

struct function {
	struct hlist_node node;
	unsigned long ip; /* of its ftrace site */
	struct hlist_head sites;
	struct list_head change_node;
	bool is_in_filter;
	struct rcu_head rcu;
};

static DEFINE_READ_MOSTLY_HASHTABLE(functions, 13);
/* Those whose place in the filter is to change at the end of the batch. */
static LIST_HEAD(changes);

/* Functions are aligned, and spread well enough by the bits above. */
static __always_inline struct hlist_head *bucket_of(unsigned long ip)
{
	return &functions[(ip >> 4) % HASH_SIZE(functions)];
}

static __always_inline struct function *find(unsigned long ip)
{
	struct function *function;

	hlist_for_each_entry_rcu_notrace(function, bucket_of(ip),
					 node) if (likely(function->ip == ip)) return function;
	return NULL;
}

static void function_entered(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			     struct ftrace_regs *fregs)
{
	const struct hit hit = { .regs = entry_registers(fregs), .is_entry = true };
	struct function_site *self;
	struct function *function;
	struct lane_guard guard;

	lane_enter(&guard);
	function = likely(!hit_is_outside_rcu()) ? find(ip) : NULL;
	if (likely(function)) {
		hlist_for_each_entry_rcu_notrace(self, &function->sites, node)
		{
			if (likely(self->site.kind == TC_SITE_KERNEL_ENTRY))
				hit_on_lane(&self->site, &hit, &guard);
			else
				return_site_entered(&self->site, hit.regs, guard);
		}
	}
	lane_leave(&guard);
}

static struct filter filter = FILTER_INIT(function_entered, sentinel_for_functions);

static struct function *function_create(unsigned long ip)
{
	struct function *function = kzalloc(sizeof(*function), GFP_KERNEL);

	if (!function)
		return NULL;
	function->ip = ip;
	list_add_tail(&function->change_node, &changes);
	hlist_add_head_rcu(&function->node, bucket_of(ip));
	return function;
}

static void function_free(struct function *function)
{
	list_del(&function->change_node);
	hlist_del_rcu(&function->node);
	kfree_rcu(function, rcu);
}

int function_site_arm(struct site *site, struct reason *why)
{
	struct function_site *self = container_of(site, struct function_site, site);
	unsigned long ip = ftrace_site_of(site->address);

	self->function = find(ip) ?: function_create(ip);
	if (!self->function)
		return -ENOMEM;
	/* Handlers run in the order in which the script has them. */
	hlist_add_tail_rcu(&self->node, &self->function->sites);
	return 0;
}

void function_site_disarm(struct site *site)
{
	struct function_site *self = container_of(site, struct function_site, site);
	struct function *function = self->function;

	hlist_del_rcu(&self->node);
	if (!hlist_empty(&function->sites))
		return;
	if (function->is_in_filter)
		list_add_tail(&function->change_node, &changes);
	else
		function_free(function);
}

/* Without memory for all, one at a time: removal must not fail. */
struct ip_batch {
	unsigned long *ips, single;
	u32 capacity;
};

static void batch_alloc(struct ip_batch *batch)
{
	struct list_head *node;

	batch->capacity = 0;
	list_for_each(node, &changes) batch->capacity++;
	batch->ips = kvmalloc_array(batch->capacity, sizeof(*batch->ips), GFP_KERNEL);
	if (!batch->ips) {
		batch->ips = &batch->single;
		batch->capacity = 1;
	}
}

static void batch_free(struct ip_batch *batch)
{
	if (batch->ips != &batch->single)
		kvfree(batch->ips);
}

static u32 batch_fill(struct ip_batch *batch, u32 limit)
{
	struct function *function;
	u32 count = 0;

	list_for_each_entry(function, &changes, change_node) {
		if (count == min(limit, batch->capacity))
			break;
		batch->ips[count++] = function->ip;
	}
	return count;
}

static struct function *first_change(void)
{
	return list_first_entry(&changes, struct function, change_node);
}

static int blame_first_change(int err, struct reason *why)
{
	const struct function_site *self =
		hlist_entry(first_change()->sites.first, struct function_site, node);

	if (err == -EINVAL)
		return refuse(why, err,
			      "%s: the function has no ftrace site, so it is not safe to probe",
			      self->site.texts[TC_TEXT_POINT]);
	return refuse(why, err, "%s: ftrace refused it (error %d)", self->site.texts[TC_TEXT_POINT],
		      err);
}

int function_sites_finish_arming(struct reason *why)
{
	struct ip_batch batch;
	u32 limit = U32_MAX;
	int err = 0;

	batch_alloc(&batch);
	while (!err && !list_empty(&changes)) {
		u32 count = batch_fill(&batch, limit);

		err = filter_add(&filter, batch.ips, count);
		if (err && count > 1) {
			/* One bad address fails them all. Halve, to be able to name it. */
			limit = count / 2;
			err = 0;
			continue;
		}
		for (; !err && count; count--) {
			first_change()->is_in_filter = true;
			list_del_init(&first_change()->change_node);
		}
	}
	batch_free(&batch);
	return err ? blame_first_change(err, why) : 0;
}

void function_sites_finish_disarming(void)
{
	struct ip_batch batch;

	batch_alloc(&batch);
	while (!list_empty(&changes)) {
		u32 count = batch_fill(&batch, U32_MAX);

		filter_remove(&filter, batch.ips, count);
		for (; count; count--)
			function_free(first_change());
	}
	batch_free(&batch);
}

void function_sites_exit(void)
{
	filter_release(&filter);
}

const struct site_kind function_site_kind = {
	.size = sizeof(struct function_site),
	.in_kernel_code = true,
	.has_address = true,
	.arm = function_site_arm,
	.disarm = function_site_disarm,
	.finish_arming = function_sites_finish_arming,
	.finish_disarming = function_sites_finish_disarming,
};
