// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/timing.h"

#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/timex.h>

#include "kmod/hit.h"
#include "runtime/output.h"

struct stopwatch {
	struct tc_native handler;
	atomic64_t runs, total, shortest, longest; /* in cycles */
};

static void keep_extreme(atomic64_t *extreme, s64 value, bool is_longest)
{
	s64 old = atomic64_read(extreme);

	while ((is_longest ? value > old : value < old) &&
	       !atomic64_try_cmpxchg(extreme, &old, value))
		cpu_relax();
}

static unsigned int run_timed(const void *context, const void *argument)
{
	struct stopwatch *stopwatch = site_of(context)->stopwatch;
	cycles_t start = get_cycles();
	enum tc_result result = tc_handler_run(&stopwatch->handler, (struct tc_context *)context);
	s64 cycles = get_cycles() - start;

	atomic64_inc(&stopwatch->runs);
	atomic64_add(cycles, &stopwatch->total);
	keep_extreme(&stopwatch->shortest, cycles, false);
	keep_extreme(&stopwatch->longest, cycles, true);
	return result;
}

int timing_add(struct site *site)
{
	struct stopwatch *stopwatch = kzalloc(sizeof(*stopwatch), GFP_SLOT);

	if (!stopwatch)
		return -ENOMEM;
	tc_quota_force(&site->slot->quota, tc_alloc_size(sizeof(*stopwatch)));
	stopwatch->handler = site->handler;
	atomic64_set(&stopwatch->shortest, S64_MAX);
	site->stopwatch = stopwatch;
	site->handler = (struct tc_native){ .entry = run_timed };
	return 0;
}

const struct tc_native *untimed_handler(const struct site *site)
{
	return site->stopwatch ? &site->stopwatch->handler : &site->handler;
}

static void print(struct tc_context *context, const char *text)
{
	tc_output_text(context, text, strlen(text));
}

static void report_site(struct tc_context *context, const struct site *site)
{
	const struct stopwatch *stopwatch = site->stopwatch;
	s64 runs = atomic64_read(&stopwatch->runs);
	char figures[128];

	if (!runs)
		return;
	snprintf(figures, sizeof(figures),
		 ", hits: %lld, cycles: %lldmin/%lldavg/%lldmax, from: ", runs,
		 atomic64_read(&stopwatch->shortest),
		 div64_s64(atomic64_read(&stopwatch->total), runs),
		 atomic64_read(&stopwatch->longest));
	print(context, site->texts[TC_TEXT_POINT]);
	print(context, figures);
	print(context, site->texts[TC_TEXT_NAME]);
	print(context, "\n");
}

void timing_report(struct slot *slot)
{
	static const u32 no_site = U32_MAX;
	struct site *site;
	unsigned long id;

	slot->control->site_number = &no_site;
	/* The sites are closed, so the set stays as it is. */
	print(slot->control, "----- probe hit report:\n");
	xa_for_each(&slot->sites, id, site) {
		report_site(slot->control, site);
		cond_resched();
	}
	tc_output_finish(slot->control);
}
