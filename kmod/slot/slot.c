// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/slot.h"

#include <linux/security.h>

#include "kmod/compat/lockdown.h"
#include "runtime/exec/host.h"
#include "runtime/load/program.h"

void slot_put(struct slot *slot)
{
	might_sleep();
	kref_put(&slot->kref, slot->release);
}

/* The probe interfaces do not look at lockdown, and its level may rise at any time. */
int slot_check_lockdown(const struct slot *slot, struct reason *why)
{
	if (security_locked_down(LOCKDOWN_KPROBES) ||
	    security_locked_down(LOCKDOWN_BPF_READ_KERNEL))
		return refuse(
			why, -EPERM,
			"the kernel is locked down for confidentiality, which forbids tracing");
	if (tc_program_needs(slot->program) & TC_NEED_GURU &&
	    (security_locked_down(LOCKDOWN_BPF_WRITE_USER) ||
	     security_locked_down(LOCKDOWN_DEV_MEM)))
		return refuse(why, -EPERM,
			      "the kernel is locked down, which forbids scripts that change it");
	return 0;
}

static bool needs_slow_path(const struct slot *slot)
{
	return !READ_ONCE(slot->is_running) || rcu_access_pointer(slot->scope) ||
	       READ_ONCE(slot->budget.is_enforcing) || READ_ONCE(slot->in_flight.has_missed);
}

/* Several CPUs may be here at once, so each repeats until what it wrote still holds. */
void slot_update_slow_path(struct slot *slot)
{
	bool is_slow;
	int cpu;

	do {
		smp_mb();
		is_slow = needs_slow_path(slot);
		for_each_possible_cpu(cpu) {
			struct tc_context *context =
				smp_load_acquire(&per_cpu_ptr(slot->cpus, cpu)->context);

			if (context)
				smp_store_release(&context->needs_slow_path, is_slow);
		}
		smp_mb();
	} while (is_slow != needs_slow_path(slot));
}

void slot_set_running(struct slot *slot, bool is_running)
{
	smp_store_release(&slot->is_running, is_running);
	slot_update_slow_path(slot);
}

void slot_note_stop(struct slot *slot, enum tc_stop_cause cause)
{
	cmpxchg(&slot->stop_cause, TC_STOP_NONE, cause);
	slot_set_running(slot, false);
}

void slot_stop_from_handler(struct slot *slot, enum tc_stop_cause cause)
{
	slot_note_stop(slot, cause);
	slot_defer(slot, DEFER_ADVANCE);
}

/* A handler may run in an NMI or under a runqueue lock, where only irq_work is safe. */
void slot_defer(struct slot *slot, enum slot_deferred_work which)
{
	if (!test_and_set_bit(which, &slot->deferred))
		threaded_irq_work_queue(&slot->deferred_irq_work);
}

void tc_host_maintain_pool(struct tc_context *context)
{
	if (tc_pool_is_running_out(context->pool))
		slot_defer(slot_of_context(context), DEFER_REFILL_POOL);
	slot_defer(slot_of_context(context), DEFER_MAINTAIN_POOL);
}
