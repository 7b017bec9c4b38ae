/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One-shot timers of the event loop, in nanoseconds of CLOCK_MONOTONIC. */
#pragma once

#include <systemd/sd-event.h>

#include "runtime/platform.h"

struct timer {
	sd_event_source *source;
	u64 due_ns; /* U64_MAX while it is off */
	void (*fire)(void *arg);
	void *arg;
};

u64 now_ns(void);

/* The timer starts off, and must not move. fire may release it. */
void timer_init(struct timer *timer, sd_event *event, void (*fire)(void *arg), void *arg);
/* Accepts a zeroed timer. */
void timer_release(struct timer *timer);
/* Has it fire at due_ns, or sooner if it is already set to. */
void timer_fire_by(struct timer *timer, u64 due_ns);

/* Has it fire on a later turn of the loop, once the caller has returned. */
static inline void timer_fire_soon(struct timer *timer)
{
	timer_fire_by(timer, 0);
}

/* How long to wait after so many failures in a row, which is 1 or more: first_ns, and then double.
 */
static inline u64 backoff_ns(u32 failures, u64 first_ns, u64 max_ns)
{
	return min_t(u64, first_ns << min_t(u32, failures - 1, 20), max_ns);
}

/* For what can fail only when memory has run out: as in base/alloc.h, that aborts. */
void must_succeed(int result);
