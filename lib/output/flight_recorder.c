// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/flight_recorder.h"

/* A script that asks on every hit must not get round the log rate. */
#define UNLIMITED_EVERY_NS (10 * NSEC_PER_SEC)

void flight_recorder_flush(struct flight_recorder *recorder, u64 until_ns, bool by_script)
{
	if (until_ns <= recorder->flushed_until_ns)
		return;
	recorder->flushed_until_ns = until_ns;
	if (!by_script || until_ns >= recorder->next_unlimited_ns)
		recorder->unlimited_until_ns = until_ns;
	if (by_script && until_ns >= recorder->next_unlimited_ns)
		recorder->next_unlimited_ns = until_ns + UNLIMITED_EVERY_NS;
}

static bool asks_for_flush(const struct hit_records *hit)
{
	for (const struct tc_record *record = &hit->start->header; record;
	     record = hit_records_next(hit, record))
		if (record->type == TC_RECORD_RELEASE)
			return true;
	return false;
}

bool flight_recorder_scan(struct flight_recorder *recorder, struct hit_printer *printer,
			  struct ring_reader *reader, u32 number)
{
	struct hit_records hit;
	bool has_new_hits = false;

	while (ring_reader_next_unseen(reader, &hit)) {
		has_new_hits = true;
		hit_print(printer, &hit, number, PRINT_URGENT);
		if (asks_for_flush(&hit))
			flight_recorder_flush(recorder, hit.start->time_ns, true);
	}
	return has_new_hits;
}
