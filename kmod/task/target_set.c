// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/task/target_set.h"

#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "kmod/hooks/tracepoint.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

#define SET_SIZE PAGE_ALIGN(sizeof(struct target_set) + BITS_TO_BYTES(PID_MAX_LIMIT))

/* For the list, and for changes to the sets on it. */
static DEFINE_RAW_SPINLOCK(sets_lock);
static LIST_HEAD(sets);

/* In the parent. The task is on the list of processes, and has not run yet. */
static void task_created(void *unused, struct task_struct *task, unsigned long clone_flags)
{
	struct target_set *set;

	raw_spin_lock(&sets_lock);
	list_for_each_entry(set, &sets, node) {
		if (task->pid == task->tgid && target_set_has(set, current->tgid))
			set_bit(task->pid, set->members);
		else if (set->is_filled)
			clear_bit(task->pid, set->members);
	}
	raw_spin_unlock(&sets_lock);
}

static struct tracepoint_hook hook = { .name = "task_newtask", .callback = task_created };

/*
 * Under RCU. An orphan has lost its parent, but all of a session descends from the session's
 * leader.
 */
static bool descends_from_member(const struct target_set *set, struct task_struct *process)
{
	assert_in_rcu();
	return pid_alive(process) &&
	       (target_set_has(set, rcu_dereference(process->real_parent)->tgid) ||
		target_set_has(set, pid_nr(task_session(process))));
}

/*
 * The list of processes is in order of birth. A child whose parent was not yet a member at the fork
 * was on that list by then, so one pass finds all.
 */
static void fill(struct target_set *set, pid_t target)
{
	struct task_struct *process;

	rcu_read_lock();
	process = pid_task(find_pid_ns(target, &init_pid_ns), PIDTYPE_PID);
	set->has_target = process;
	if (process)
		target = process->tgid;
	for_each_process(process) {
		raw_spin_lock(&sets_lock);
		if (process->tgid == target || descends_from_member(set, process))
			set_bit(process->tgid, set->members);
		raw_spin_unlock(&sets_lock);
	}
	rcu_read_unlock();

	raw_spin_lock(&sets_lock);
	set->is_filled = true;
	raw_spin_unlock(&sets_lock);
}

int target_set_need(struct slot *slot, struct reason *why)
{
	struct target_set *set;
	int err;

	lockdep_assert_held(&slot->sites_lock);
	if (slot->target_set || !slot->config.target_pid)
		return 0;
	err = slot_charge_memory(slot, SET_SIZE, why);
	if (err)
		return err;
	set = __vmalloc(SET_SIZE, GFP_SLOT | __GFP_ZERO);
	err = set ? tracepoint_hook_get(&hook, why) : -ENOMEM;
	if (err) {
		vfree(set);
		slot_uncharge_memory(slot, SET_SIZE);
		return err;
	}

	raw_spin_lock(&sets_lock);
	list_add(&set->node, &sets);
	raw_spin_unlock(&sets_lock);
	fill(set, slot->config.target_pid);
	smp_store_release(&slot->target_set, set);
	return 0;
}

void target_set_release(struct slot *slot)
{
	might_sleep();
	if (!slot->target_set)
		return;
	raw_spin_lock(&sets_lock);
	list_del(&slot->target_set->node);
	raw_spin_unlock(&sets_lock);
	tracepoint_hook_put(&hook);
	vfree(slot->target_set);
}

pid_t target_set_next(const struct target_set *set, pid_t id)
{
	return find_next_bit(set->members, PID_MAX_LIMIT, id + 1) % PID_MAX_LIMIT;
}

s64 tc_builtin_target_set_has(struct tc_context *context, s64 id)
{
	struct slot *slot = slot_of_context(context);

	if (!target_set_has(READ_ONCE(slot->target_set), id))
		return false;
	slot_note_seen(slot, TC_SEEN_MEMBER);
	return true;
}

s64 tc_builtin_target_set_next(struct tc_context *context, s64 id)
{
	const struct target_set *set = READ_ONCE(slot_of_context(context)->target_set);

	if (!context->is_control) {
		tc_raise(context, "only begin and end probes can list the target set");
		return 0;
	}
	return set && (u64)id < PID_MAX_LIMIT ? target_set_next(set, id) : 0;
}
