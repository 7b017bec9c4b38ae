/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is in flight from one event to another: the globals with TC_GLOBAL_IN_FLIGHT. Once an event
 * that writes them has been missed they may be false, so they are dropped before any handler reads
 * them again, and the script finds them as it did at its start.
 *
 * A handler may count on an element that has gone that way. The hit is then unpaired: what depends
 * on the element is left out, and the rest runs.
 */
#pragma once

#include "runtime/globals/lock.h"

struct tc_in_flight {
	struct tc_lock_set *locks;
	bool is_by_thread; /* all are TC_GLOBAL_BY_THREAD, and none is TC_GLOBAL_COMPARED */
	bool has_gaps;	   /* something has been dropped, or is to be */
	u64 is_stale;	   /* all is to be dropped */
	u64 drops;	   /* times that this has cost anything */
	u64 unpaired;	   /* hits */
	char begun[];	   /* for each of them, string_stride bytes of what begin has left */
};

/* May sleep. Once the plan is made. Leaves program->in_flight NULL if no global is flagged. */
int tc_in_flight_init(struct tc_program *program);
void tc_in_flight_release(struct tc_program *program);

bool tc_handler_writes_in_flight(const struct tc_program *program, u32 number);

/* The rest are for a program that has something in flight. */

/* On the control lane, after the begin probes. */
void tc_in_flight_note_begun(struct tc_program *program);
/* Any context. */
void tc_in_flight_invalidate(struct tc_program *program);

/*
 * These run like a handler on a CPU's lane, and return false if they are to be tried again. The
 * first drops everything if it is stale. The others are only for is_by_thread.
 */
bool tc_in_flight_settle(struct tc_context *context);
bool tc_in_flight_drop_thread(struct tc_context *context, s64 tid);
bool tc_in_flight_drop_threads(struct tc_context *context, bool (*keeps)(void *arg, s64 tid),
			       void *arg);

/* For lowered code, once there are gaps. The keys are in lane->values. */
void tc_expect_element(struct tc_lane *lane, struct tc_variable *variable);
/* As TC_OP_INCREASE, but no further down than to 0. */
s64 tc_gauge_increase(struct tc_lane *lane, struct tc_variable *gauge, s64 amount);
