// SPDX-License-Identifier: GPL-2.0-or-later
/* timer.*, and the one perf event that is a timer. */
#include <time.h>

#include "translator/probes/kinds/kind.h"
#include "uapi/tracectl.h"

#define NS_PER_SECOND 1000000000LL
#define DEFAULT_SAMPLE_NS 1000000
#define MAX_PERIOD_NS (3650LL * 24 * 3600 * NS_PER_SECOND)

/* The coarse clock advances once a tick. */
static s64 tick_ns(void)
{
	struct timespec resolution;

	return clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) ? 0 : resolution.tv_nsec;
}

static s64 unit_ns(const char *unit)
{
	if (!strcmp(unit, "sample"))
		return 1;
	switch (unit[0]) {
	case 's':
		return NS_PER_SECOND;
	case 'm':
		return 1000000;
	case 'u':
		return 1000;
	case 'n':
		return 1;
	default:
		return tick_ns();
	}
}

static int read_period(const struct query *query, const struct point_component *interval, u64 *ret)
{
	s64 period;

	if (interval->number < 1)
		return error_set(query->error, -EINVAL,
				 "a timer's interval or rate must be positive");
	if (!strcmp(interval->name, "hz"))
		period = NS_PER_SECOND / interval->number;
	else if (__builtin_mul_overflow(interval->number, unit_ns(interval->name), &period) ||
		 period > MAX_PERIOD_NS)
		return error_set(query->error, -EINVAL, "a timer's interval is at most ten years");
	if (period < TC_MIN_PERIOD_NS)
		return error_set(query->error, -EINVAL, "a timer's interval is at least %d us",
				 TC_MIN_PERIOD_NS / 1000);
	*ret = period;
	return 0;
}

static struct bundle_site *add_timer(struct query *query, enum tc_site_kind kind, u64 period)
{
	struct probe_match *match = query_add(query, kind, query_text(query, NULL, NULL), "",
					      probes_empty_scope(query->probes));

	match->site.period_ns = period;
	return &match->site;
}

static int resolve_timer(struct query *query)
{
	const struct point_component *interval = &query->components[1];
	const struct point_component *randomize = query_find(query, "randomize");
	s64 jitter = randomize ? randomize->number : 0;
	u64 period = 0;
	int err = read_period(query, interval, &period);

	if (err)
		return err;
	if (jitter < 0 || jitter > interval->number)
		return error_set(query->error, -EINVAL,
				 "randomize() takes a number from 0 to the interval");
	add_timer(query, TC_SITE_TIMER, period)->jitter_ns = jitter * unit_ns(interval->name);
	return 0;
}

int resolve_profile(struct query *query)
{
	const struct point_component *rate = query_find(query, "hz") ?: query_find(query, "sample");
	u64 period = query_find(query, "perf") ? DEFAULT_SAMPLE_NS : 0;
	int err = rate ? read_period(query, rate, &period) : 0;

	if (!err)
		add_timer(query, TC_SITE_PROFILE, period);
	return err;
}

#define PLAIN_TIMER (PREFIX_NONE | NEEDS_NO_KERNEL)

const struct point_shape timer_shapes[] = {
	{ PLAIN_TIMER, "timer.s#", resolve_timer },
	{ PLAIN_TIMER, "timer.s#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.sec#", resolve_timer },
	{ PLAIN_TIMER, "timer.sec#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.ms#", resolve_timer },
	{ PLAIN_TIMER, "timer.ms#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.msec#", resolve_timer },
	{ PLAIN_TIMER, "timer.msec#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.us#", resolve_timer },
	{ PLAIN_TIMER, "timer.us#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.usec#", resolve_timer },
	{ PLAIN_TIMER, "timer.usec#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.ns#", resolve_timer },
	{ PLAIN_TIMER, "timer.ns#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.nsec#", resolve_timer },
	{ PLAIN_TIMER, "timer.nsec#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.jiffies#", resolve_timer },
	{ PLAIN_TIMER, "timer.jiffies#.randomize#", resolve_timer },
	{ PLAIN_TIMER, "timer.hz#", resolve_timer },
	{ PREFIX_NONE, "timer.profile", resolve_profile },
	{ PREFIX_NONE, "timer.profile.tick", resolve_profile },
	{ PREFIX_NONE, "timer.profile.freq.hz#", resolve_profile },
	{ 0 },
};
