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

/* Prints the urgent records of the ring's new hits. Returns whether there were new hits. */
bool flight_recorder_scan(struct flight_recorder *recorder, struct hit_printer *printer,
			  struct ring_reader *reader, u32 number);
/* Lets the hits up to that time be printed. */
void flight_recorder_flush(struct flight_recorder *recorder, u64 until_ns, bool by_script);

static inline bool flight_recorder_holds(const struct flight_recorder *recorder,
					 const struct hit_records *hit)
{
	return recorder->size && hit->start->time_ns > recorder->flushed_until_ns;
}
