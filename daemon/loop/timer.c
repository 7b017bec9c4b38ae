// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/loop/timer.h"

#include <stdlib.h>
#include <time.h>

#include "daemon/loop/log.h"

#define ACCURACY_USEC 1000

void must_succeed(int result)
{
	if (result >= 0)
		return;
	log_error("Cannot go on: %s", strerror(-result));
	abort();
}

u64 now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static int on_time(sd_event_source *source, uint64_t usec, void *arg)
{
	struct timer *timer = arg;

	timer->due_ns = U64_MAX;
	timer->fire(timer->arg);
	return 0;
}

void timer_init(struct timer *timer, sd_event *event, void (*fire)(void *arg), void *arg)
{
	*timer = (struct timer){ .due_ns = U64_MAX, .fire = fire, .arg = arg };
	must_succeed(sd_event_add_time(event, &timer->source, CLOCK_MONOTONIC, UINT64_MAX,
				       ACCURACY_USEC, on_time, timer));
}

void timer_release(struct timer *timer)
{
	timer->source = sd_event_source_disable_unref(timer->source);
}

void timer_fire_by(struct timer *timer, u64 due_ns)
{
	if (due_ns >= timer->due_ns)
		return;
	timer->due_ns = due_ns;
	must_succeed(sd_event_source_set_time(timer->source,
					      (due_ns + NSEC_PER_USEC - 1) / NSEC_PER_USEC));
	must_succeed(sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT));
}
