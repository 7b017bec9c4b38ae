/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that a dump needs of a trace, copied out of it. No other part of a dump reads the trace. */
#pragma once

#include "daemon/trace/trace_set.h"
#include "lib/dump/trace_info.h"

struct dump_source {
	struct dump_trace_info info; /* it owns the name, and the probes are those below */
	void *image;
	size_t image_size;
	struct buffer probes;
	bool plays_back; /* the flight recorder writes out what it holds, and that is kept: */
	struct buffer recorded;
};

/* True if it has globals to read. */
bool trace_can_be_dumped(const struct trace *trace);
/* Its counters as of the last trace_refresh(), without those of each probe. It borrows the name. */
struct dump_trace_info trace_dump_info(const struct trace *trace);
/* The names of the script's own globals, with spaces between; to be freed. */
char *trace_global_names(const struct trace *trace);

/* For a trace that can be dumped. The source may outlast it. */
void dump_source_init(struct dump_source *source, struct trace *trace, bool with_recorder);
void dump_source_release(struct dump_source *source);

bool dump_source_has_ended(const struct dump_source *source, const struct trace_set *traces);
/* False while the flight recorder is writing or, if that is asked, stacks wait for tables. */
bool dump_source_is_ready(const struct dump_source *source, const struct trace_set *traces,
			  bool waits_for_stacks);
/* Takes the counters and the recorder's output, once, just before the globals are copied. */
void dump_source_capture(struct dump_source *source, const struct trace_set *traces,
			 bool with_probes);
