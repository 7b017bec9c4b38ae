/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The formats of `tracectl dump`. The help, the completion, the checks and the daemon all follow
 * DUMP_FORMATS, so a new format is a row here and a file with its writer.
 */
#pragma once

#include "lib/dump/dump.h"

enum dump_format_flag {
	DUMP_PROFILES_ONLY = 1 << 0,   /* it takes only globals that dump_is_profile() accepts */
	DUMP_WITH_SOURCE = 1 << 1,     /* it symbolizes at SYMBOLIZE_SOURCE, so DWARF is read */
	DUMP_WITH_CAVEATS = 1 << 2,    /* it shows dump->caveats; otherwise they go to stderr */
	DUMP_WITH_RECORDER = 1 << 3,   /* it shows dump->recorded */
	DUMP_WITH_EXPOSITION = 1 << 4, /* it shows dump->exposition */
};

/* X(name, file suffix, writer, flags, help). The first is the default. */
#define DUMP_FORMATS(X)                                                                  \
	X("text", ".txt", dump_write_text, DUMP_WITH_CAVEATS | DUMP_WITH_RECORDER,       \
	  "A line for each entry, the largest first")                                    \
	X("json", ".json", dump_write_json,                                              \
	  DUMP_WITH_CAVEATS | DUMP_WITH_RECORDER | DUMP_WITH_SOURCE,                     \
	  "One object, with the trace's counters")                                       \
	X("openmetrics", ".prom", dump_write_openmetrics, DUMP_WITH_EXPOSITION,          \
	  "Metrics for Prometheus")                                                      \
	X("folded", ".folded", dump_write_folded, DUMP_PROFILES_ONLY | DUMP_WITH_SOURCE, \
	  "A line for each stack, for flame graph tools")                                \
	X("svg", ".svg", dump_write_svg,                                                 \
	  DUMP_PROFILES_ONLY | DUMP_WITH_SOURCE | DUMP_WITH_CAVEATS, "A flame graph")

/* Each appends the selected globals of a loaded dump, as any bytes, and may add caveats. */
#define X(name, suffix, writer, flags, help) void writer(struct dump *dump, struct buffer *to);
DUMP_FORMATS(X)
#undef X

struct dump_format {
	const char *name, *suffix;
	void (*write)(struct dump *dump, struct buffer *to);
	u32 flags; /* enum dump_format_flag */
	const char *help;
};

/* Ends with a row of NULLs. */
extern const struct dump_format dump_formats[];

/* What a user has asked for. */
struct dump_request {
	const char *global; /* NULL for all */
	const struct dump_format *format;
	enum dump_weight weight;
	bool without_stacks; /* "all" leaves out the globals that hold stacks */
};

/* Takes the words of the command line. global is "" for all, and must outlive the request. */
int dump_request_parse(const char *global, const char *format, const char *weight,
		       struct dump_request *ret, struct error *error);

/* Selects the globals that the request means, or says why they do not suit its format. */
int dump_select(struct dump *dump, const struct dump_request *request, struct error *error);
