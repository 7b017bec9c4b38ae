// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Entries of kernel functions. One ftrace_ops serves all slots, so that each function calls it
 * directly however many trace it. Changes are made under kernel_code_lock.
 */
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "kmod/arch/arch.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kernel/function.h"
#include "kmod/sites/kernel/return.h"
#include "kmod/slot/hit.h"
#include "kmod/task/syscall.h"

struct function {
	struct hlist_node node;
	unsigned long ip; /* of its ftrace site */
	struct hlist_head sites;
	struct list_head change_node;
	bool is_in_filter;
	bool faults_in; /* one of its sites does, or did */
	struct rcu_head rcu;
};

static_assert(sizeof(struct function) <= FUNCTION_MEMORY - 32);

#define BUCKET_BITS 14

static DEFINE_READ_MOSTLY_HASHTABLE(functions, BUCKET_BITS);
/*
 * Most functions have one site, and that for their entry. For each bucket, this is one such site,
 * or else no_site.
 */
static struct function_site *fast_sites[1 << BUCKET_BITS] __read_mostly;
static struct function_site no_site;
/* Those to be added to the filter, or removed from it, at the end of the batch. */
static LIST_HEAD(changes);
static struct ftrace_filter filter;

/* Functions are aligned, and spread well enough by the bits above. */
static __always_inline size_t bucket_of(unsigned long ip)
{
	return ip / sizeof(*fast_sites) % HASH_SIZE(functions);
}

/* The same as &fast_sites[bucket_of(ip)], but without a shift there and back. */
static __always_inline struct function_site **fast_site_of(unsigned long ip)
{
	return (void *)fast_sites + (ip & (sizeof(fast_sites) - sizeof(*fast_sites)));
}

static __always_inline struct function *find(unsigned long ip)
{
	struct function *function;

	hlist_for_each_entry_rcu_notrace(function, &functions[bucket_of(ip)], node)
		if (likely(function->ip == ip))
			return function;
	return NULL;
}

/*
 * ftrace calls us from a trampoline of our own where no other tracer is at the function, and then
 * holds nothing. Otherwise it walks its list of tracers with preemption off. arm64 has no such
 * trampolines.
 */
static bool may_sleep(unsigned long caller, const struct lane_guard *guard)
{
	return ftrace_sites_own_trampoline(&filter.sites, caller) && !guard->was_busy &&
	       !raw_irqs_disabled_flags(guard->irq_flags) && !preempt_count();
}

/* At a system call's entry. Returns true if it has left the lane in between. */
static noinline bool fault_in_arguments(const struct function *function, struct lane_guard *guard)
{
	const struct function_site *self;
	struct absent_pages absent;

	assert_on_lane();
	hlist_for_each_entry_rcu_notrace(self, &function->sites, node) {
		if (self->site.faults_in && syscall_site_is_meant(&self->site))
			break;
	}
	if (!self || !syscall_find_absent_pages(&self->site, &absent) ||
	    !try_module_get(THIS_MODULE))
		return false;
	ftrace_sites_pin(&filter.sites);
	lane_leave(guard);
	syscall_fault_in(&absent);
	ftrace_sites_unpin(&filter.sites);
	module_put(THIS_MODULE);
	lane_enter(guard);
	return true;
}

static noinline void serve_all_sites(unsigned long ip, unsigned long caller, struct pt_regs *regs)
{
	const struct hit hit = { .regs = regs, .is_entry = true };
	struct function_site *self;
	struct function *function;
	struct lane_guard guard;

	lane_enter(&guard);
	function = likely(!hit_is_outside_rcu()) ? find(ip) : NULL;
	if (likely(function) && unlikely(READ_ONCE(function->faults_in)) &&
	    may_sleep(caller, &guard) && fault_in_arguments(function, &guard))
		function = find(ip);
	if (!guard.was_busy)
		sampler_note_call();
	if (likely(function)) {
		hlist_for_each_entry_rcu_notrace(self, &function->sites, node) {
			if (!syscall_site_is_meant(&self->site))
				continue;
			if (likely(self->site.kind == TC_SITE_KERNEL_ENTRY))
				hit_on_lane(&self->site, &hit, &guard);
			else
				return_site_entered(&self->site, &hit, guard);
		}
	} else if (!guard.was_busy) {
		return_sentinel_entered(&hit);
	}
	lane_leave(&guard);
}

/* Returns false if the hit needs the slow path. */
static __always_inline bool serve_only_site(bool irqs_were_on, unsigned long ip,
					    struct pt_regs *regs)
{
	const struct function_site *self;
	struct tc_context *context;

	if (!hit_may_be_fast())
		return false;
	self = READ_ONCE(*fast_site_of(ip));
	if (unlikely(self->ip != ip) || !hit_begin_fast(&self->site, irqs_were_on, &context))
		return false;
	/* The other fields are for sites of other kinds. */
	hit_of(context)->regs = regs;
	hit_of(context)->is_entry = true;
	hit_end_fast(context, &self->site, irqs_were_on);
	return true;
}

static __always_inline void serve(unsigned long ip, struct pt_regs *regs)
{
	if (likely(!raw_irqs_disabled())) {
		raw_local_irq_disable();
		if (likely(serve_only_site(true, ip, regs))) {
			raw_local_irq_enable();
			return;
		}
		raw_local_irq_enable();
	} else if (likely(serve_only_site(false, ip, regs))) {
		return;
	}
	/* Since this is inlined, that is the return address of the callback. */
	serve_all_sites(ip, _RET_IP_, regs);
}

static void function_entered(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			     struct ftrace_regs *fregs)
{
	struct entry_view view;

	serve(ip, entry_view_open(&view, fregs));
	entry_view_close(&view, fregs);
}

static struct function_site *only_entry_site(const struct function *function)
{
	struct function_site *first =
		hlist_entry_safe(function->sites.first, struct function_site, node);

	if (!first || first->node.next || first->site.kind != TC_SITE_KERNEL_ENTRY)
		return NULL;
	return first->site.faults_in || first->site.syscall.subcall ? NULL : first;
}

static void update_fast_site(size_t bucket)
{
	struct function_site *site = NULL;
	const struct function *function;

	hlist_for_each_entry(function, &functions[bucket], node)
		site = only_entry_site(function) ?: site;
	smp_store_release(&fast_sites[bucket], site ?: &no_site);
}

static struct ftrace_filter filter = FTRACE_FILTER_INIT(function_entered, sentinel_for_functions);

static struct function *function_create(unsigned long ip)
{
	struct function *function = kzalloc(sizeof(*function), GFP_KERNEL);

	if (!function)
		return NULL;
	function->ip = ip;
	list_add_tail(&function->change_node, &changes);
	hlist_add_head_rcu(&function->node, &functions[bucket_of(ip)]);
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

	lockdep_assert_held(&kernel_code_lock);
	self->function = find(ip) ?: function_create(ip);
	if (!self->function)
		return -ENOMEM;
	/* Handlers run in the order in which the script has them. */
	self->ip = ip;
	site->is_kernel_entry = site->kind == TC_SITE_KERNEL_ENTRY;
	if (site->faults_in)
		WRITE_ONCE(self->function->faults_in, true);
	hlist_add_tail_rcu(&self->node, &self->function->sites);
	update_fast_site(bucket_of(ip));
	return 0;
}

void function_site_disarm(struct site *site)
{
	struct function_site *self = container_of(site, struct function_site, site);
	struct function *function = self->function;

	lockdep_assert_held(&kernel_code_lock);
	hlist_del_rcu(&self->node);
	update_fast_site(bucket_of(function->ip));
	if (!hlist_empty(&function->sites))
		return;
	if (function->is_in_filter)
		list_add_tail(&function->change_node, &changes);
	else
		function_free(function);
}

/*
 * ftrace patches all that it is given without scheduling, through code that may be traced by then.
 * For every function of the kernel that would stall the CPU, so it is given this many at a time.
 */
static unsigned long batch[2048];

static u32 batch_fill(void)
{
	struct function *function;
	u32 count = 0;

	cond_resched();
	list_for_each_entry(function, &changes, change_node) {
		if (count == ARRAY_SIZE(batch))
			break;
		batch[count++] = function->ip;
	}
	return count;
}

static struct function *first_change(void)
{
	return list_first_entry(&changes, struct function, change_node);
}

static int explain(const struct site *site, int err, struct reason *why)
{
	if (err == -EBUSY)
		return refuse(
			why, err,
			"%s needs ftrace, which is switched off (sysctl kernel.ftrace_enabled=0)",
			site->texts[TC_TEXT_POINT]);
	return refuse(why, err, "%s: ftrace refused it (error %d)", site->texts[TC_TEXT_POINT],
		      err);
}

int function_sites_finish_arming(struct reason *why)
{
	int err = 0;

	lockdep_assert_held(&kernel_code_lock);
	while (!err && !list_empty(&changes)) {
		u32 count = batch_fill();

		err = ftrace_filter_add(&filter, batch, count);
		for (; !err && count; count--) {
			first_change()->is_in_filter = true;
			list_del_init(&first_change()->change_node);
		}
	}
	if (!err)
		return 0;
	return explain(&hlist_entry(first_change()->sites.first, struct function_site, node)->site,
		       err, why);
}

void function_sites_finish_disarming(void)
{
	lockdep_assert_held(&kernel_code_lock);
	while (!list_empty(&changes)) {
		u32 count = batch_fill();

		ftrace_filter_remove(&filter, batch, count);
		for (; count; count--)
			function_free(first_change());
	}
	ftrace_filter_flush(&filter);
}

int ftrace_hold(const struct site *site, struct reason *why)
{
	int err = ftrace_filter_hold(&filter, 1);

	lockdep_assert_held(&kernel_code_lock);
	return err ? explain(site, err, why) : 0;
}

void ftrace_unhold(void)
{
	lockdep_assert_held(&kernel_code_lock);
	ftrace_filter_unhold(&filter, 1);
}

int function_sites_init(void)
{
	memset_p((void **)fast_sites, &no_site, ARRAY_SIZE(fast_sites));
	return 0;
}

void function_sites_exit(void)
{
	ftrace_filter_release(&filter);
}

DEFINE_SITE_KIND(function) = {
	.size = sizeof(struct function_site),
	.other_memory = FUNCTION_MEMORY,
	.in_kernel_code = true,
	.has_address = true,
	.trap_ns = 10,
	.arm = function_site_arm,
	.disarm = function_site_disarm,
	.finish_arming = function_sites_finish_arming,
	.finish_disarming = function_sites_finish_disarming,
};
