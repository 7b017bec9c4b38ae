// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Built-ins that act on the system, for -g. Sending a signal and logging take locks that the probed
 * code may hold, so they wait for an irq_work: until interrupts are on again, and never as long as
 * until the task is back in user space. With PREEMPT_RT the work runs in the CPU's irq_work thread,
 * which preempts any task but a real-time one.
 */
#include "kmod/builtins/actions.h"

#include <linux/irq_work.h>
#include <linux/sched/signal.h>

#include "kmod/compat/trace_buffer.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

#define MAX_ACTIONS 128
#define MAX_TEXT 512
/* The kernel takes twice as long with interrupts off for a lockup. */
#define MAX_DELAY_US (5 * USEC_PER_SEC)

struct action {
	struct llist_node node;
	struct task_struct *task; /* to signal, with a reference; NULL to log the text */
	int number;		  /* the signal's, or the log level */
	char text[MAX_TEXT];
};

static struct action actions[MAX_ACTIONS];
static DECLARE_BITMAP(taken, MAX_ACTIONS);
static DEFINE_PER_CPU(struct llist_head, waiting);
static DEFINE_PER_CPU(struct irq_work, actions_work);

static void log_text(int level, const char *text)
{
	printk(KERN_SOH "%d%s\n", level, text);
}

static void run_actions(struct irq_work *work)
{
	struct llist_node *first = llist_reverse_order(llist_del_all(this_cpu_ptr(&waiting)));
	struct action *action, *next;

	llist_for_each_entry_safe(action, next, first, node) {
		if (action->task) {
			send_sig(action->number, action->task, true);
			put_task_struct(action->task);
		} else {
			log_text(action->number, action->text);
		}
		clear_bit_unlock(action - actions, taken);
	}
}

static void defer(struct tc_context *context, struct task_struct *task, int number,
		  const char *text)
{
	assert_on_lane();
	for (u32 i = 0; i < MAX_ACTIONS; i++) {
		if (test_and_set_bit_lock(i, taken))
			continue;
		actions[i].task = task ? get_task_struct(task) : NULL;
		actions[i].number = number;
		strscpy(actions[i].text, text, MAX_TEXT);
		llist_add(&actions[i].node, raw_cpu_ptr(&waiting));
		irq_work_queue(raw_cpu_ptr(&actions_work));
		return;
	}
	tc_raise(context, "%d signals and log messages are waiting already", MAX_ACTIONS);
}

/* No initialiser will do: the loader relocates nothing in a module's per-CPU data. */
int actions_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		init_irq_work(per_cpu_ptr(&actions_work, cpu), run_actions);
	return 0;
}

void actions_exit(void)
{
	int cpu;

	might_sleep();
	for_each_possible_cpu(cpu)
		irq_work_sync(per_cpu_ptr(&actions_work, cpu));
}

void tc_builtin_raise(struct tc_context *context, s64 signal)
{
	struct task_struct *task = context->task;

	if ((u64)signal > _NSIG)
		tc_raise(context, "there is no signal %lld", signal);
	else if (task->flags & PF_KTHREAD || is_idle_task(task))
		tc_raise(context, "a kernel thread cannot be sent a signal");
	else
		defer(context, task, signal, "");
}

void tc_builtin_printk(struct tc_context *context, s64 level, const char *text)
{
	if ((u64)level > LOGLEVEL_DEBUG)
		tc_raise(context, "a log level is from 0 to %d", LOGLEVEL_DEBUG);
	else if (context->is_control && context->may_sleep)
		log_text(level, text);
	else
		defer(context, NULL, level, text);
}

void tc_builtin_ftrace(struct tc_context *context, const char *text)
{
	trace_buffer_write(text);
}

void tc_builtin_panic(struct tc_context *context, const char *text)
{
	panic("%s", text);
}

/* Not udelay(): a busy hypervisor can spoil its calibration a hundredfold. */
void tc_builtin_delay_us(struct tc_context *context, s64 microseconds)
{
	u64 ns = (u64)microseconds * NSEC_PER_USEC, until = tc_clock_ns() + ns;

	if ((u64)microseconds > MAX_DELAY_US) {
		tc_raise(context, "a delay is from 0 to %ld seconds", MAX_DELAY_US / USEC_PER_SEC);
		return;
	}
	/* A clock that counts ticks stands still here. No round takes less than a nanosecond. */
	while (ns-- && tc_clock_ns() < until)
		cpu_relax();
}
