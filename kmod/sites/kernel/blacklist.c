// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The blacklist is not exported, so the question is put by registering a disabled kprobe. On x86
 * that decodes every static branch below the address, which takes a million instructions. But there
 * a hardware breakpoint is checked against the same list, and moving a disabled one costs little.
 */
#include "kmod/sites/kernel/blacklist.h"

#include <linux/hw_breakpoint.h>
#include <linux/kprobes.h>
#include <linux/notifier.h>
#include <linux/slab.h>

#include "kmod/maps/kernel_code.h"

/* For fewer functions than this, setting up a breakpoint is not worth its cost. */
#define FEW_FUNCTIONS 16

/* These wait to share the grace period that unregistering takes. */
static struct kprobe *trials[1024];
static u32 trial_count;

static struct perf_event *breakpoint;
static u32 functions_tried; /* in this batch */

static void end_trials(void)
{
	unregister_kprobes(trials, trial_count);
	while (trial_count)
		kfree(trials[--trial_count]);
}

int blacklist_try_instruction(unsigned long address)
{
	struct kprobe *probe = kzalloc(sizeof(*probe), GFP_KERNEL);
	int err;

	lockdep_assert_held(&kernel_code_lock);
	if (!probe)
		return -ENOMEM;
	if (trial_count == ARRAY_SIZE(trials))
		end_trials();
	probe->addr = (kprobe_opcode_t *)address;
	probe->flags = KPROBE_FLAG_DISABLED;
	err = register_kprobe(probe);
	if (err)
		kfree(probe);
	else
		trials[trial_count++] = probe;
	return err;
}

static struct perf_event_attr disabled_breakpoint_at(unsigned long address)
{
	struct perf_event_attr attr;

	hw_breakpoint_init(&attr);
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_len = sizeof(long);
	attr.bp_addr = address;
	attr.disabled = true;
	return attr;
}

static bool breakpoint_is_allowed_at(unsigned long address)
{
	struct perf_event_attr attr = disabled_breakpoint_at(address);

	return !modify_user_hw_breakpoint(breakpoint, &attr);
}

static void close_breakpoint(void)
{
	unregister_hw_breakpoint(breakpoint);
	breakpoint = NULL;
}

/* It is the task's own, so it takes no debug register from another program. */
static void open_breakpoint(void)
{
	struct perf_event_attr attr = disabled_breakpoint_at((unsigned long)blacklist_finish);
	struct perf_event *event = register_user_hw_breakpoint(&attr, NULL, NULL, current);

	if (IS_ERR(event))
		return;
	breakpoint = event;
	/* Its word is taken only if it refuses a function that is known to be on the list. */
	if (breakpoint_is_allowed_at((unsigned long)atomic_notifier_call_chain))
		close_breakpoint();
}

int blacklist_try_function(unsigned long start)
{
	lockdep_assert_held(&kernel_code_lock);
	if (IS_ENABLED(CONFIG_X86) && ++functions_tried == FEW_FUNCTIONS)
		open_breakpoint();
	if (breakpoint && breakpoint_is_allowed_at(start))
		return 0;
	return blacklist_try_instruction(start);
}

void blacklist_finish(void)
{
	lockdep_assert_held(&kernel_code_lock);
	end_trials();
	close_breakpoint();
	functions_tried = 0;
}
