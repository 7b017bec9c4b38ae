// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/lifecycle/budget_ops.h"

#include "kmod/base/events.h"
#include "kmod/sites/sites.h"
#include "kmod/slot/slot.h"

static struct slot *slot_of(struct budget *budget)
{
	return container_of(budget, struct slot, budget);
}

static bool is_running(struct budget *budget)
{
	return READ_ONCE(slot_of(budget)->is_running);
}

static void enforcing_changed(struct budget *budget)
{
	slot_update_slow_path(slot_of(budget));
}

static void rate_changed(struct budget *budget)
{
	event_post(TC_EVENT_SLOT, slot_of(budget)->id);
}

static bool begin_sampling(struct budget *budget)
{
	return in_flight_begin_sampling(slot_of(budget));
}

static void end_sampling(struct budget *budget)
{
	in_flight_end_sampling(slot_of(budget));
}

static void pause(struct budget *budget)
{
	struct slot *slot = slot_of(budget);

	in_flight_invalidate(slot);
	sites_pause(slot);
	in_flight_end_sampling(slot);
	/* Handlers that were under way may have added to it since. */
	in_flight_invalidate(slot);
}

static bool resume(struct budget *budget)
{
	struct slot *slot = slot_of(budget);
	struct reason why = {};
	int err = sites_resume(slot, &why);

	if (err)
		pr_notice("tracectl: trace %s stays disarmed: %s\n", slot->name, why.text);
	return !err;
}

const struct budget_ops slot_budget_ops = {
	.is_running = is_running,
	.enforcing_changed = enforcing_changed,
	.rate_changed = rate_changed,
	.begin_sampling = begin_sampling,
	.end_sampling = end_sampling,
	.pause = pause,
	.resume = resume,
};
