// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Catches the SIGTRAP for a breakpoint that uprobes do not know. They send it with force_sig(), in
 * the task that trapped, where it may sleep. Nothing earlier on that path is both outside the way
 * of every hit and the same on all machines.
 */
#include <linux/kprobes.h>
#include <linux/sched/signal.h>
#include <linux/uprobes.h>
#include <linux/wait_bit.h>

#include "kmod/arch/user_branch.h"
#include "kmod/base/workqueues.h"
#include "kmod/hooks/assumptions.h"
#include "kmod/sites/user/copied_code.h"
#include "kmod/sites/user/removed.h"

/*
 * For copies that were under way when the last trace ended. Also, registering patches the kernel,
 * which traces in quick succession need not each wait for.
 */
#define LINGER (30 * HZ)

static DEFINE_MUTEX(traps_lock);
static u32 users;
static bool is_registered;
static struct kprobe probe;
static atomic_t diverted_tasks;

/* Tasks whose signal is to be sent after all. A tracer may hide who calls force_sig(). */
static DEFINE_RAW_SPINLOCK(passing_lock);
static LIST_HEAD(passing_tasks);

struct passing_task {
	struct list_head node;
	struct task_struct *task;
};

static void pass_on(int signal)
{
	struct passing_task self = { .task = current };
	unsigned long flags;

	raw_spin_lock_irqsave(&passing_lock, flags);
	list_add(&self.node, &passing_tasks);
	raw_spin_unlock_irqrestore(&passing_lock, flags);
	force_sig(signal);
	raw_spin_lock_irqsave(&passing_lock, flags);
	list_del(&self.node);
	raw_spin_unlock_irqrestore(&passing_lock, flags);
}

static bool is_passing(void)
{
	const struct passing_task *each;
	bool is_found = false;
	unsigned long flags;

	raw_spin_lock_irqsave(&passing_lock, flags);
	list_for_each_entry(each, &passing_tasks, node)
		is_found |= each->task == current;
	raw_spin_unlock_irqrestore(&passing_lock, flags);
	return is_found;
}

/* Runs instead of force_sig(). */
static void repair_or_signal(int signal)
{
	struct pt_regs *regs = current_pt_regs();
	unsigned long address = instruction_pointer(regs) - BREAKPOINT_ADVANCE;

	if (!irqs_disabled() && !in_atomic() && user_copies_repair_trap(address))
		instruction_pointer_set(regs, address);
	else
		pass_on(signal);
	if (atomic_dec_and_test(&diverted_tasks))
		wake_up_var(&diverted_tasks);
}

static int signal_is_forced(struct kprobe *unused, struct pt_regs *regs)
{
	if ((int)regs_get_kernel_argument(regs, 0) != SIGTRAP || !current->mm || is_passing())
		return 0;
	atomic_inc(&diverted_tasks);
	instruction_pointer_set(regs, (unsigned long)repair_or_signal);
	return 1;
}

/* Only a kprobe that has one may change the instruction pointer. */
static void keep_unoptimized(struct kprobe *unused, struct pt_regs *regs, unsigned long flags)
{
}

static void unregister_if_unused(struct work_struct *work);
static DECLARE_DELAYED_WORK(unregistering, unregister_if_unused);

static void unregister_if_unused(struct work_struct *work)
{
	/* This may wait for a process, which a new trace must not. */
	if (READ_ONCE(is_registered) && !READ_ONCE(users))
		user_copies_repair_all();

	mutex_lock(&traps_lock);
	if (!users && !delayed_work_pending(&unregistering)) {
		if (is_registered)
			unregister_kprobe(&probe);
		is_registered = false;
		removed_breakpoints_forget();
	}
	mutex_unlock(&traps_lock);
}

static int register_probe(struct reason *why)
{
	int err = assumptions_check("force_sig", why);

	if (err)
		return err;
	probe = (struct kprobe){ .symbol_name = "force_sig",
				 .pre_handler = signal_is_forced,
				 .post_handler = keep_unoptimized };
	err = register_kprobe(&probe);
	return err ? refuse(why, err, "copied breakpoints cannot be caught (error %d)", err) : 0;
}

void user_traps_acquire(void)
{
	struct reason why;

	mutex_lock(&traps_lock);
	if (!users++ && !is_registered) {
		is_registered = !register_probe(&why);
		if (!is_registered)
			pr_warn("tracectl: %s\n", why.text);
	}
	mutex_unlock(&traps_lock);
}

void user_traps_release(void)
{
	mutex_lock(&traps_lock);
	if (!--users)
		mod_delayed_work(tracectl_workqueue, &unregistering, LINGER);
	mutex_unlock(&traps_lock);
}

void user_traps_exit(void)
{
	cancel_delayed_work_sync(&unregistering);
	unregister_if_unused(NULL);
	wait_var_event(&diverted_tasks, !atomic_read(&diverted_tasks));
	/* The last of them may not have left our code yet. */
	if (probe.pre_handler)
		synchronize_rcu_tasks();
}
