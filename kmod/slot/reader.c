// SPDX-License-Identifier: GPL-2.0-or-later
/* Waking the reader of a slot's rings, and waiting for it to make room. */
#include "kmod/slot/slot.h"
#include "runtime/exec/host.h"

/* How long an end probe of a background slot waits for a reader that makes no progress. */
#define READER_TIMEOUT (30 * HZ)
/* Likewise for a report that keeps a timer, a task or a handler from running meanwhile. */
#define REPORT_READER_TIMEOUT (5 * HZ)

void tc_host_wake_reader(struct tc_context *context)
{
	slot_defer(slot_of_context(context), DEFER_WAKE_READER);
}

/* Returns false if the reader has not moved by the deadline, or the wait is called off. */
static bool wait_for_progress(struct tc_context *context, long timeout)
{
	const u64 *tail = &context->ring.shared->tail;
	struct slot *slot = slot_of_context(context);
	u64 before = READ_ONCE(*tail);
	unsigned long start = jiffies;

	do {
		bool is_awaited = context->is_control || READ_ONCE(slot->report.is_awaited);

		if (tc_host_is_cancelled(context) ||
		    (is_awaited && (long)(jiffies - start) > timeout))
			return false;
		wake_up_interruptible(&slot->rings.reader_wait);
		schedule_timeout_idle(1);
	} while (READ_ONCE(*tail) == before && before != context->ring.head);
	return true;
}

/* A foreground slot's reader may be a pager. If it goes, the slot is removed. */
bool tc_host_wait_for_reader(struct tc_context *context)
{
	struct slot *slot = slot_of_context(context);
	u64 tail = READ_ONCE(context->ring.shared->tail);

	might_sleep();
	if (context->is_control) {
		long timeout = slot->config.flags & TC_SLOT_BACKGROUND ? READER_TIMEOUT : LONG_MAX;

		slot->is_reader_lost = slot->is_reader_lost || !wait_for_progress(context, timeout);
		return !slot->is_reader_lost;
	}
	if (tail != slot->report.stalled_at && wait_for_progress(context, REPORT_READER_TIMEOUT))
		return true;
	slot->report.stalled_at = tail;
	return false;
}
