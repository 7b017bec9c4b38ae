// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Returns of kernel functions. A kretprobe has a fixed pool of calls for its one function, which is
 * either too small for a function that sleeps or too large for a wildcard. So a slot's kretprobes
 * are disabled and on the sentinel, and serve only as pools, with which it hooks a call from the
 * entry of any of its functions. The last pool is a reserve: once that is needed, another is added.
 */
#include <linux/slab.h>

#include "kmod/arch/arch.h"
#include "kmod/base/threaded_irq_work.h"
#include "kmod/base/workqueues.h"
#include "kmod/hooks/ftrace_filter.h"
#include "kmod/hooks/kretprobe/pool.h"
#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kernel/function.h"
#include "kmod/sites/kernel/return.h"
#include "kmod/slot/hit.h"

#define FIRST_CALLS (256U + 32 * num_online_cpus())
#define MIN_RESERVE 1024U
#define MAX_POOL_CALLS 8192U /* the kernel frees a pool in one RCU callback */
#define MAX_POOLS 160
#define RETRY_DELAY HZ

struct return_site {
	struct function_site entry;
	/* Under kernel_code_lock; hits read the state without. */
	enum { UNTRIED, HOOKABLE, CALLED_BY_HOOK } state;
	struct list_head untried_node;
};

struct call {
	struct kretprobe_data_head head;
	u32 site_id;	   /* the site may be freed before the call returns */
	struct slot *slot; /* no call of a pool that has been freed reaches call_returned() */
	u64 words[TC_ENTRY_WORDS];
};

struct return_hooks {
	/* Any context. */
	u32 count;		   /* of pools; two or more while sites are armed */
	u32 current_pool;	   /* one that lately had room, other than the reserve */
	u32 count_wanted;	   /* more than count while growth has been asked for */
	unsigned long may_grow_at; /* jiffies */
	struct threaded_irq_work shortage;
	struct work_struct growth;

	struct slot *slot;
	struct mutex lock; /* for adding pools */
	u32 calls;	   /* in all of them */
	struct kretprobe *pools[MAX_POOLS];
};

/* The site whose entry is being handled, until a pool has given it a call. */
static DEFINE_PER_CPU(const struct site *, entering);

/* Those that have been armed for the first time in this batch. Under kernel_code_lock. */
static LIST_HEAD(untried_sites);
static bool has_passed_trial; /* likewise */

/*
 * A hooked call of the sentinel. It shows that this kernel's hooks work as pool.h and trampoline.h
 * say, and what the kernel calls on the way back.
 */
struct trial_call {
	struct site site; /* its id is that of no site, so no handler runs */
	bool is_hooked;
	u64 expected_ip, expected_sp; /* as an unwinder sees them at the entry */
	u32 returns, right_returns;
};

static DEFINE_PER_CPU(struct trial_call *, trial_call);

static struct return_site *return_site_of(const struct site *site)
{
	return container_of(site, struct return_site, entry.site);
}

/* Returns nonzero to leave the call alone. */
static int call_entered(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	const struct site *site = raw_cpu_xchg(entering, NULL);
	struct call *call = (struct call *)instance->data;
	const struct hit hit = { .regs = regs, .words = call->words, .is_entry = true };

	assert_on_lane();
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

static void trial_call_returned(const struct call *call, struct pt_regs *regs)
{
	struct trial_call *trial = raw_cpu_read(trial_call);

	if (!trial || call->site_id != trial->site.id)
		return;
	trial->returns++;
	if (instruction_pointer(regs) == trial->expected_ip &&
	    kernel_stack_pointer(regs) == trial->expected_sp)
		trial->right_returns++;
}

static int call_returned(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct call *call = (struct call *)instance->data;
	const struct hit hit = { .regs = regs, .words = call->words };
	struct lane_guard guard;

	lane_enter(&guard);
	kretprobe_complete_registers(instance, regs);
	if (!hit_is_outside_rcu()) {
		const struct site *site = xa_load(&call->slot->sites, call->site_id);

		if (site)
			hit_on_lane(site, &hit, &guard);
		else
			trial_call_returned(call, regs);
	}
	lane_leave(&guard);
	return 0;
}

/* A task's hooks are a stack, so each must see its function return before the one below it. */
static bool may_hook_now(void)
{
	if (!kretprobe_may_hook_now())
		return false;
		/* Where a CPU or the machine goes to sleep, calls are left without returning. */
#ifdef CONFIG_FUNCTION_GRAPH_TRACER
	if (atomic_read(&current->tracing_graph_pause))
		return false;
#endif
	return system_state != SYSTEM_SUSPEND;
}

enum hook_result { HOOKED, POOL_IS_EMPTY, NOT_NOW };

static enum hook_result hook_from(struct kretprobe *pool, const struct site *site,
				  const struct hit *hit)
{
	bool was_tried;

	raw_cpu_write(entering, site);
	was_tried = kretprobe_pool_hook(pool, hit->regs);
	if (!raw_cpu_xchg(entering, NULL))
		return HOOKED;
	return was_tried ? POOL_IS_EMPTY : NOT_NOW;
}

static void ask_for_growth(struct return_hooks *hooks, u32 count)
{
	if (READ_ONCE(hooks->count_wanted) > count ||
	    time_before(jiffies, READ_ONCE(hooks->may_grow_at)))
		return;
	WRITE_ONCE(hooks->count_wanted, count + 1);
	threaded_irq_work_queue(&hooks->shortage);
}

static bool hook_from_any(struct return_hooks *hooks, const struct site *site,
			  const struct hit *hit)
{
	u32 tried = smp_load_acquire(&hooks->current_pool), count;
	enum hook_result result = hook_from(hooks->pools[tried], site, hit);

	if (likely(result != POOL_IS_EMPTY))
		return result == HOOKED;
	count = smp_load_acquire(&hooks->count);
	for (u32 i = 0; i < count - 1; i++) {
		if (i != tried && hook_from(hooks->pools[i], site, hit) == HOOKED) {
			smp_store_release(&hooks->current_pool, i);
			return true;
		}
	}
	ask_for_growth(hooks, count);
	return hook_from(hooks->pools[count - 1], site, hit) == HOOKED;
}

static bool hook_return(const struct site *site, const struct hit *hit)
{
	if (likely(may_hook_now()) && hook_from_any(site->slot->return_hooks, site, hit))
		return true;
	hit_count_loss(site, TC_LOSS_RETURN);
	return false;
}

void return_site_entered(const struct site *site, const struct hit *hit, struct lane_guard guard)
{
	struct return_site *self = return_site_of(site);

	assert_on_lane();
	if (unlikely(guard.was_busy))
		hit_skip_nested(site, hit);
	else if (likely(READ_ONCE(self->state) == HOOKABLE))
		hit_serve(site, hit, hook_return);
	else if (raw_cpu_read(trial_call) && !in_nmi())
		WRITE_ONCE(self->state, CALLED_BY_HOOK);
}

void return_sentinel_entered(const struct hit *hit)
{
	struct trial_call *trial = raw_cpu_read(trial_call);

	assert_on_lane();
	if (!trial || trial->is_hooked || in_nmi())
		return;
	trial->is_hooked = hook_from_any(trial->site.slot->return_hooks, &trial->site, hit);
	trial->expected_ip = kretprobe_true_return(current, kretprobe_call_at_entry(hit->regs),
						   kretprobe_trampoline_address);
	trial->expected_sp = kernel_stack_pointer(hit->regs) + RETURN_ADDRESS_SIZE;
}

bool return_site_is_called_by_hook(const struct site *site)
{
	lockdep_assert_held(&kernel_code_lock);
	return return_site_of(site)->state == CALLED_BY_HOOK;
}

static int make_trial_call(const struct site *site, struct reason *why)
{
	struct trial_call trial = { .site.slot = site->slot };

	local_irq_disable();
	this_cpu_write(trial_call, &trial);
	sentinel_for_functions();
	this_cpu_write(trial_call, NULL);
	local_irq_enable();
	if (!trial.is_hooked)
		return refuse(why, -EBUSY, "%s: the kernel hooks no return at present",
			      site->texts[TC_TEXT_POINT]);
	if (trial.returns != 1 || trial.right_returns != 1)
		return refuse(why, -EOPNOTSUPP,
			      "%s: this kernel's return probes have failed the module's self-test",
			      site->texts[TC_TEXT_POINT]);
	return 0;
}

/* A site that the trial call has entered never hooks anything, and is checked again. */
static int finish_arming(struct reason *why)
{
	struct return_site *self, *next;
	int err = function_sites_finish_arming(why);

	lockdep_assert_held(&kernel_code_lock);
	self = list_first_entry_or_null(&untried_sites, struct return_site, untried_node);
	if (err || !self)
		return err;
	err = make_trial_call(&self->entry.site, why);
	if (err)
		return err;
	has_passed_trial = true;
	list_for_each_entry_safe(self, next, &untried_sites, untried_node) {
		list_del_init(&self->untried_node);
		if (self->state == CALLED_BY_HOOK)
			self->entry.site.is_unchecked = true;
		else
			WRITE_ONCE(self->state, HOOKABLE);
	}
	return 0;
}

static int add_pool(struct return_hooks *hooks, u32 calls, struct reason *why)
{
	struct kretprobe_pool *pool;
	int err;

	lockdep_assert_held(&hooks->lock);
	if (hooks->count == MAX_POOLS)
		return refuse(why, -E2BIG, "a trace cannot have so many calls in flight");
	pool = kzalloc(sizeof(*pool), GFP_KERNEL);
	if (!pool)
		return -ENOMEM;
	pool->quota = &hooks->slot->quota;
	pool->probe.entry_handler = call_entered;
	pool->probe.handler = call_returned;
	pool->probe.data_size = sizeof(struct call);

	calls = min(calls, MAX_POOL_CALLS);
	err = kretprobe_pool_register(pool, calls, why);
	if (err) {
		kfree(pool);
		return err;
	}
	hooks->calls += calls;
	hooks->pools[hooks->count] = &pool->probe;
	smp_store_release(&hooks->count, hooks->count + 1);
	return 0;
}

static void grow(struct work_struct *work)
{
	struct return_hooks *hooks = container_of(work, struct return_hooks, growth);
	struct reason why;

	mutex_lock(&hooks->lock);
	if (READ_ONCE(hooks->count_wanted) > hooks->count && add_pool(hooks, hooks->calls, &why) &&
	    add_pool(hooks, MIN_RESERVE, &why)) {
		WRITE_ONCE(hooks->may_grow_at, jiffies + RETRY_DELAY);
		WRITE_ONCE(hooks->count_wanted, hooks->count);
	}
	mutex_unlock(&hooks->lock);
}

static void note_shortage(struct threaded_irq_work *work)
{
	queue_work(tracectl_urgent_workqueue,
		   &container_of(work, struct return_hooks, shortage)->growth);
}

static int hooks_create(struct slot *slot, struct reason *why)
{
	struct return_hooks *hooks;
	int err = slot_charge_memory(slot, tc_alloc_size(sizeof(*hooks)), why);

	if (err)
		return err;
	hooks = kzalloc(sizeof(*hooks), GFP_KERNEL);
	if (!hooks) {
		slot_uncharge_memory(slot, tc_alloc_size(sizeof(*hooks)));
		return -ENOMEM;
	}
	hooks->slot = slot;
	hooks->may_grow_at = jiffies;
	mutex_init(&hooks->lock);
	threaded_irq_work_init(&hooks->shortage, note_shortage);
	INIT_WORK(&hooks->growth, grow);
	slot->return_hooks = hooks;
	return 0;
}

static void return_hooks_free(struct slot *slot)
{
	struct return_hooks *hooks = slot->return_hooks;

	lockdep_assert_held(&slot->sites_lock);
	if (!hooks)
		return;
	threaded_irq_work_sync(&hooks->shortage);
	cancel_work_sync(&hooks->growth);
	kretprobe_pools_unregister(hooks->pools, hooks->count);
	for (u32 i = 0; i < hooks->count; i++)
		kfree(kretprobe_pool_of(hooks->pools[i]));
	kfree(hooks);
	slot_uncharge_memory(slot, tc_alloc_size(sizeof(*hooks)));
	slot->return_hooks = NULL;
}

/* Makes room for that many calls at once, and sees to it that there is a reserve. */
static int make_room(struct return_hooks *hooks, u32 calls, struct reason *why)
{
	int err = 0;

	mutex_lock(&hooks->lock);
	while (!err && (hooks->count < 2 || hooks->calls < calls))
		err = add_pool(hooks,
			       max(hooks->count ? MIN_RESERVE : FIRST_CALLS,
				   calls - min(calls, hooks->calls)),
			       why);
	mutex_unlock(&hooks->lock);
	return err;
}

static int arm(struct site *site, struct reason *why)
{
	struct return_site *self = return_site_of(site);
	int err = site->slot->return_hooks ? 0 : hooks_create(site->slot, why);

	if (!err)
		err = make_room(site->slot->return_hooks, site->count, why);
	if (!err)
		err = function_site_arm(site, why);
	if (err)
		return err;
	INIT_LIST_HEAD(&self->untried_node);
	/* The hook's own code is all in vmlinux. */
	if (site->code->module && has_passed_trial)
		WRITE_ONCE(self->state, HOOKABLE);
	else if (self->state == UNTRIED)
		list_add_tail(&self->untried_node, &untried_sites);
	return 0;
}

static void disarm(struct site *site)
{
	list_del_init(&return_site_of(site)->untried_node);
	function_site_disarm(site);
}

DEFINE_SITE_KIND(return ) = {
	.size = sizeof(struct return_site),
	.other_memory = FUNCTION_MEMORY,
	.in_kernel_code = true,
	.has_address = true,
	.trap_ns = 50,
	.arm = arm,
	.disarm = disarm,
	.finish_arming = finish_arming,
	.finish_disarming = function_sites_finish_disarming,
	.close_slot = return_hooks_free,
};
