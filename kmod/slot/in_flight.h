/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps a slot's handlers from pairing events across one that was missed
 * (runtime/globals/in_flight.h). Where all that is in flight is kept by thread, calls can be
 * sampled, and one that is passed over costs only its thread's elements. Any other slot that has
 * something in flight is only paused.
 */
#pragma once

#include <linux/types.h>

struct site;
struct slot;

struct in_flight {
	bool has_missed;     /* from then on, each hit looks for something to drop */
	bool tracks_threads; /* while it is sampled */
	u32 *threads;	     /* see in_flight.c; NULL until then */
};

/* Any context. For an event whose handler did not run, or not to its end. */
void in_flight_note_miss(const struct site *site);
/* Any context. For any number of events that the slot does not see. */
void in_flight_invalidate(struct slot *slot);
/* On a lane. Whether the handler may run, given whether the sampler has chosen its event. */
bool in_flight_admits(const struct site *site, bool is_chosen);

/* The rest may sleep. */

/* Returns false if the slot cannot be sampled. */
bool in_flight_begin_sampling(struct slot *slot);
/* Once no event is passed over any more. */
void in_flight_end_sampling(struct slot *slot);
/* Drops what is stale. The caller keeps reports, dumps and the control lane from the globals. */
void in_flight_settle(struct slot *slot);
void in_flight_release(struct in_flight *in_flight);
