// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Returns of kernel functions. A kretprobe has a pool of calls for its one function, which is
 * either too small for a function that sleeps or too large for a wildcard. So each slot has one
 * kretprobe, disabled and on the sentinel, and hooks a call with it from the entry of any of its
 * functions.
 */
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kmod/filter.h"
#include "kmod/sites/kinds.h"

#define MIN_CALLS 4096U
#define MAX_CALLS (1U << 18)
#define CALLS_PER_THREAD 4

struct call {
	struct slot *slot; /* no call of a pool that has been freed reaches call_returned() */
	u32 site_id;	   /* the site may be freed before the call returns */
	u64 words[TC_ENTRY_WORDS];
};

/* The site whose entry is being handled, until the pool has given it a call. */
static DEFINE_PER_CPU(const struct site *, entering);

/* On a lane. Returns nonzero to leave the call alone. */
static int call_entered(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct site *site = raw_cpu_xchg(entering, NULL);
	struct call *call = (struct call *)instance->data;
	const struct hit hit = { .regs = regs, .words = call->words, .is_entry = true };

	if (!site)
		return 1;
	call->slot = site->slot;
	call->site_id = site->id;
	if (!site->entry_handler)
		return 0;
	memset(call->words, 0, sizeof(call->words));
	if (hit_run_entry_handler(site, &hit))
		return 0;
	hit_count_loss(site, TC_LOSS_RETURN);
	return 1;
}

static int call_returned(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct call *call = (struct call *)instance->data;
	const struct hit hit = { .regs = regs, .words = call->words };
	struct lane_guard guard;

	lane_enter(&guard);
	if (!hit_is_outside_rcu()) {
		const struct site *site = xa_load(&call->slot->sites, call->site_id);

		if (site)
			hit_on_lane(site, &hit, &guard);
	}
	lane_leave(&guard);
	return 0;
}

static bool hook_return(const struct site *site, const struct hit *hit)
{
	struct kprobe *probe = &site->slot->return_pool->kp;

	raw_cpu_write(entering, site);
	/* The return would end a breakpoint kprobe that is under way, and those count as NMIs. */
	if (!in_nmi())
		probe->pre_handler(probe, hit->regs);
	if (!raw_cpu_xchg(entering, NULL))
		return true;
	hit_count_loss(site, TC_LOSS_RETURN);
	return false;
}

void return_site_entered(const struct site *site, const struct hit *hit, struct lane_guard guard)
{
	if (unlikely(guard.was_busy))
		hit_skip_nested(site, hit);
	else
		hit_serve(site, hit, hook_return);
}

static u32 calls_to_allow(const struct slot *slot)
{
	struct task_struct *process;
	u32 threads = 0;

	rcu_read_lock();
	for_each_process(process)
		threads += get_nr_threads(process);
	rcu_read_unlock();
	return clamp(max(slot->calls_wanted, threads * CALLS_PER_THREAD), MIN_CALLS, MAX_CALLS);
}

static int return_pool_alloc(struct slot *slot, struct reason *why)
{
	struct kretprobe *pool = kzalloc(sizeof(*pool), GFP_KERNEL);
	int err;

	if (!pool)
		return -ENOMEM;
	pool->kp.addr = (kprobe_opcode_t *)sentinel_for_returns;
	pool->kp.flags = KPROBE_FLAG_DISABLED;
	pool->entry_handler = call_entered;
	pool->handler = call_returned;
	pool->maxactive = calls_to_allow(slot);
	pool->data_size = sizeof(struct call);

	err = register_kretprobe(pool);
	if (err) {
		kfree(pool);
		return refuse(why, err, "the kernel gives no return probe (error %d)", err);
	}
	slot->return_pool = pool;
	return 0;
}

void return_pool_free(struct slot *slot)
{
	if (!slot->return_pool)
		return;
	unregister_kretprobe(slot->return_pool);
	kfree(slot->return_pool);
	slot->return_pool = NULL;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	char name[KSYM_SYMBOL_LEN];

	sprint_symbol_no_offset(name, site->address);
	if (strcmp(name, "__switch_to") == 0)
		return refuse(why, -EPERM, "%s: the function returns in another task",
			      site->texts[TC_TEXT_POINT]);
	site->slot->calls_wanted = max(site->slot->calls_wanted, spec->count);
	return 0;
}

static int arm(struct site *site, struct reason *why)
{
	int err = site->slot->return_pool ? 0 : return_pool_alloc(site->slot, why);

	return err ?: function_site_arm(site, why);
}

const struct site_kind return_site_kind = {
	.size = sizeof(struct function_site),
	.in_kernel_code = true,
	.has_address = true,
	.trap_ns = 50,
	.init = init,
	.arm = arm,
	.disarm = function_site_disarm,
	.finish_arming = function_sites_finish_arming,
	.finish_disarming = function_sites_finish_disarming,
};
