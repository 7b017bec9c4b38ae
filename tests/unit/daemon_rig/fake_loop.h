/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands in for daemon/loop/, sd-event and the host's switches. Time passes only when a test says
 * so, and what the daemon logs is kept as text.
 */
#pragma once

#include "base/buffer.h"
#include "daemon/loop/timer.h"

struct fake_host {
	struct buffer log; /* a line for each entry; "NAME: " leads one about a trace */
	const char *root;  /* the folder that stands for the host's "/" */
	bool is_disabled, has_emergency_stop;
	/* While the daemon listens to systemd. */
	void (*units_changed)(void *arg, const char *unit);
	void *units_arg;
};

extern struct fake_host fake_host;

/* Fires the timer that is due first, if it is by then, and moves the clock there. */
bool fake_fire_timer(u64 until_ns);
void fake_set_clock(u64 time_ns);
/* Calls each event source that has input, once. Nothing else does. */
void fake_poll_sources(void);
/* How many timers and event sources have not been released. */
u32 fake_loop_users(void);
