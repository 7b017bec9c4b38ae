/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connects a slot's rings to lib/output/, and that to the client or the journal. */
#pragma once

#include "daemon/trace/trace.h"
#include "lib/output/output.h"

int reader_open(struct trace *trace, struct error *error);
/* Does nothing unless it is open. */
void reader_close(struct trace *trace);
/* Takes one turn, and schedules the next. Returns true if the rings are empty. */
bool reader_drain(struct trace *trace);

/* The time of the oldest record that may still need a mapped object; or U64_MAX. */
u64 reader_oldest_record_ns(const struct trace *trace);
/* NULL, and zeros, while it is not open. */
struct output *reader_output(const struct trace *trace);
struct output_counters reader_counters(const struct trace *trace);
