/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings that a test fills by hand, read by the output library, with a small made-up program. */
#pragma once

#include "lib/output/output.h"
#include "runtime/abi/ring.h"

#define FAKE_LANES 3
#define FAKE_REPORT_LANE 1
#define FAKE_CONTROL_LANE 2
#define FAKE_RING_SIZE TC_RING_MIN_SIZE
#define FAKE_POINT "kernel.function(\"f\")"

/*
 * FAKE_PLACE is "/usr/bin/prog", with the build-id "abcd". Its code lies at 0x1000 in the file and
 * at the object-relative address 0x2000:
 *
 * - 0x2000-0x2020: first, prog.c:10; from 0x2010 util.h:3 in helper, called at prog.c:11
 * - 0x2020-0x2034: second, prog.c:20
 * - 0x2034-0x3000: no symbol
 *
 * The unwind table has cfa=rsp+16 for first, from .eh_frame, and nothing else.
 */
#define FAKE_PLACE 7

enum fake_format {
	FAKE_FORMAT_PAIR,  /* "%d %s\n" */
	FAKE_FORMAT_HEX,   /* "<%s>", of a stack in hex */
	FAKE_FORMAT_NAMED, /* "%d:\n%s", of a named stack */
};

struct fake_trace {
	struct bundle bundle;
	struct buffer image, symbols, lines, unwind;
	void *mapping;
	struct tc_ring rings[FAKE_LANES], *ring;
	struct output_config config;
	struct output *output;

	/* What the host's callbacks do. */
	int place_error, finish_error;
	struct buffer whole_stack, commands;
};

/* Both suit cmocka's setup and teardown. Adjust config, then call fake_trace_open(). */
int fake_trace_setup(void **state);
int fake_trace_teardown(void **state);
void fake_trace_open(struct fake_trace *trace, struct output_sink *sink);
void fake_trace_close(struct fake_trace *trace);
/* Drains until the rings are empty, or no progress is made. */
void fake_trace_drain(struct fake_trace *trace);

/* Starts a hit. The calls after it add records, which fake_publish() shows to the reader. */
void fake_hit(struct fake_trace *trace, u32 lane, u64 time_ns);
void *fake_record(struct fake_trace *trace, enum tc_record_type type, u32 detail,
		  const void *payload, size_t size);
/* A whole piece of one text, of a hit that goes on. */
void fake_piece(struct fake_trace *trace, u32 lane, u64 time_ns, const char *text);
void fake_text(struct fake_trace *trace, const char *text);
struct tc_stack_record *fake_stack(struct fake_trace *trace, enum tc_stack_style style,
				   enum tc_stack_end end, const struct tc_frame *frames, u32 depth);
void fake_publish(struct fake_trace *trace);
/* A whole hit of one text. */
void fake_say(struct fake_trace *trace, u32 lane, u64 time_ns, const char *text);

void fake_add_stack_data(struct buffer *to, enum tc_stack_end end, const struct tc_frame *frames,
			 u32 depth);
/* A frame of FAKE_PLACE, loaded at 0x400000. */
struct tc_frame fake_frame(u32 address, enum tc_found_by found_by);
