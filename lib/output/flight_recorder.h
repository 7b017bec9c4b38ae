/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flight-recorder mode. Hits stay in the rings unformatted, where they outlast the daemon, until
 * newer ones need the room or somebody asks for them. Warnings, errors and system() do not wait.
 */
#pragma once

#include "lib/output/hit_printer.h"

/* Zeroed but for its size, it is ready for use. */
struct flight_recorder {
	u64 size; /* of the hits that are kept, in bytes; 0 if the mode is off */
	u64 flushed_until_ns;
	u64 unlimited_until_ns; /* hits up to this time are free of the log rate */
	u64 next_unlimited_ns;
	u64 discarded;
};

/* Acts on what cannot wait in the hits that are new in the lane. Returns whether there were any. */
bool flight_recorder_scan(struct flight_recorder *recorder, struct hit_printer *printer,
			  struct ring_reader *reader, u32 number);
/* Lets out all up to that time. */
void flight_recorder_flush(struct flight_recorder *recorder, u64 until_ns, bool by_script);

static inline bool flight_recorder_holds(const struct flight_recorder *recorder,
					 const struct hit_records *hit)
{
	return recorder->size && hit->start->time_ns > recorder->flushed_until_ns;
}
