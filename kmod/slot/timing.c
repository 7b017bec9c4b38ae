// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/timing.h"

#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/timex.h>

#include "kmod/slot/hit.h"
#include "runtime/exec/output.h"

struct stopwatch {
	struct tc_native handler;
	const char *position, *derivation; /* in the site; or NULL */
	atomic64_t runs, total, shortest, longest;
	atomic64_t squares; /* their sum, modulo 2^64 */
};

u64 timing_now(const struct slot *slot)
{
	return slot->config.flags & TC_SLOT_TIMED_IN_NS ? tc_clock_ns() : get_cycles();
}

static void keep_extreme(atomic64_t *extreme, s64 value, bool is_longest)
{
	s64 old = atomic64_read(extreme);

	while ((is_longest ? value > old : value < old) &&
	       !atomic64_try_cmpxchg(extreme, &old, value))
		cpu_relax();
}

static unsigned int run_timed(const void *context, const void *argument)
{
	const struct site *site = site_of(context);
	struct stopwatch *stopwatch = site->stopwatch;
	u64 start = timing_now(site->slot);
	enum tc_result result = tc_handler_run(&stopwatch->handler, (struct tc_context *)context);
	u64 time = timing_now(site->slot) - start;

	atomic64_inc(&stopwatch->runs);
	atomic64_add(time, &stopwatch->total);
	atomic64_add(time * time, &stopwatch->squares);
	keep_extreme(&stopwatch->shortest, time, false);
	keep_extreme(&stopwatch->longest, time, true);
	return result;
}

/* NULL unless a whole string that is not empty follows. */
static const char *text_after(const char *text, const char *end)
{
	if (!text)
		return NULL;
	text += strlen(text) + 1;
	return memchr(text, 0, end - text) && *text ? text : NULL;
}

int timing_add(struct site *site, const char *texts_end)
{
	struct stopwatch *stopwatch = kzalloc(sizeof(*stopwatch), GFP_SLOT);

	if (!stopwatch)
		return -ENOMEM;
	tc_quota_force(&site->slot->quota, tc_alloc_size(sizeof(*stopwatch)));
	stopwatch->handler = site->handler;
	stopwatch->position = text_after(site->texts[TC_SITE_TEXT_COUNT - 1], texts_end);
	stopwatch->derivation = text_after(stopwatch->position, texts_end);
	atomic64_set(&stopwatch->shortest, S64_MAX);
	site->stopwatch = stopwatch;
	site->handler = (struct tc_native){ .entry = run_timed };
	return 0;
}

const struct tc_native *untimed_handler(const struct site *site)
{
	return site->stopwatch ? &site->stopwatch->handler : &site->handler;
}

static __printf(2, 3) void print(struct slot *slot, const char *format, ...)
{
	va_list arguments;
	char *line;

	va_start(arguments, format);
	line = kvasprintf(GFP_SLOT, format, arguments);
	va_end(arguments);
	if (!line)
		slot->control->lost_output++;
	else if (slot->config.flags & TC_SLOT_TIMED_TO_STDERR)
		tc_output_message(slot->control, TC_RECORD_WARNING, TC_WARNING_VERBATIM, line);
	else
		tc_output_text(slot->control, line, strlen(line));
	kfree(line);
}

static const char *unit_of(const struct slot *slot)
{
	return slot->config.flags & TC_SLOT_TIMED_IN_NS ? "nsecs" : "cycles";
}

/* Of a sample. The terms may wrap; their difference, the sum of squared deviations, is small. */
static u64 variance_of(const struct stopwatch *stopwatch)
{
	u64 runs = atomic64_read(&stopwatch->runs), total = atomic64_read(&stopwatch->total);
	u64 rest, mean = div64_u64_rem(total, runs, &rest);
	u64 deviations = atomic64_read(&stopwatch->squares) - mean * (total + rest) -
			 mul_u64_u64_div_u64(rest, rest, runs);

	return runs > 1 ? div64_u64(deviations, runs - 1) : 0;
}

static void report_site(struct slot *slot, const struct site *site)
{
	const struct stopwatch *stopwatch = site->stopwatch;
	s64 runs = atomic64_read(&stopwatch->runs);
	char figures[128];

	if (!runs)
		return;
	snprintf(figures, sizeof(figures), "hits: %lld, %s: %lldmin/%lldavg/%lldmax", runs,
		 unit_of(slot), atomic64_read(&stopwatch->shortest),
		 div64_s64(atomic64_read(&stopwatch->total), runs),
		 atomic64_read(&stopwatch->longest));
	if (!(slot->config.flags & TC_SLOT_TIMED_AS_STAP))
		print(slot, "%s, %s, from: %s\n", site->texts[TC_TEXT_POINT], figures,
		      site->texts[TC_TEXT_NAME]);
	else if (stopwatch->derivation)
		print(slot, "%s, (%s), %s, variance: %llu,%s, index: %u\n",
		      site->texts[TC_TEXT_POINT], stopwatch->position, figures,
		      variance_of(stopwatch), stopwatch->derivation, site->number);
}

void timing_report(struct slot *slot)
{
	static const u32 no_site = U32_MAX;
	bool as_stap = slot->config.flags & TC_SLOT_TIMED_AS_STAP;
	struct site *site;
	unsigned long id;

	might_sleep();
	slot->control->site_number = &no_site;
	/* The sites are closed, so the set stays as it is. */
	print(slot, "----- probe hit report:%s\n", as_stap ? " " : "");
	xa_for_each(&slot->sites, id, site) {
		report_site(slot, site);
		cond_resched();
	}
	if (as_stap) {
		print(slot, "----- refresh report:\n");
		print(slot, "----- module init report:\n");
		print(slot, "hits: 1, %s: %llumin/%lluavg/%llumax, variance: 0\n", unit_of(slot),
		      slot->start_time, slot->start_time, slot->start_time);
	}
	tc_output_finish(slot->control);
}
