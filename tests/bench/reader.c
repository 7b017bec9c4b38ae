// SPDX-License-Identifier: GPL-2.0-or-later
/* bench-reader line|stack terminal|journal HITS: the daemon's code reads a flood on two lanes. */
#include <stdio.h>

#include "lib/output/journal_sink.h"
#include "lib/output/text_sink.h"
#include "tests/unit/support/fake_trace.h"

#define RING_SIZE (1U << 20)
#define HITS_PER_DRAIN 2000
#define DEPTH 16

static void discard_text(void *arg, enum text_stream stream, const char *data, size_t size)
{
}

static int discard_entry(void *arg, const void *entry, size_t size)
{
	return 0;
}

static void enlarge_rings(struct fake_trace *trace)
{
	free(trace->mapping);
	trace->mapping = xzalloc(tc_ring_data_offset(FAKE_LANES, RING_SIZE, FAKE_LANES));
	for (u32 i = 0; i < FAKE_LANES; i++)
		tc_ring_init(&trace->rings[i], trace->mapping, FAKE_LANES, RING_SIZE, i);
	trace->config.rings = trace->mapping;
	trace->config.ring_size = RING_SIZE;
}

/* A hit each microsecond, with four stacks in turn. */
static void add_hit(struct fake_trace *trace, bool is_stack, u64 number)
{
	const struct {
		u64 number;
		char text[16];
	} arguments = { number, "some program" };
	struct tc_frame frames[DEPTH];

	for (u32 i = 0; i < DEPTH; i++)
		frames[i] = fake_frame(0x2001 + i + number % 4, TC_FOUND_BY_TABLE);
	fake_hit(trace, number % 2, number * 1000);
	if (is_stack)
		fake_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE, frames, DEPTH);
	else
		fake_record(trace, TC_RECORD_PRINT, FAKE_FORMAT_PAIR, &arguments,
			    sizeof(arguments));
	fake_publish(trace);
}

int main(int argc, char **argv)
{
	const struct journal_config journal = { .trace_name = "bench", .send = discard_entry };
	const struct text_writer terminal = { .write = discard_text };
	struct fake_trace *trace;
	u64 hits;

	if (argc != 4)
		return EXIT_FAILURE;
	hits = strtoull(argv[3], NULL, 10);
	fake_trace_setup((void **)&trace);
	enlarge_rings(trace);
	fake_trace_open(trace, strcmp(argv[2], "journal") == 0 ? journal_sink_new(&journal) :
								 text_sink_new(&terminal));
	for (u64 i = 1; i <= hits; i++) {
		add_hit(trace, strcmp(argv[1], "stack") == 0, i);
		if (i % HITS_PER_DRAIN == 0)
			fake_trace_drain(trace);
	}
	return output_counters(trace->output).hits == hits ? EXIT_SUCCESS : EXIT_FAILURE;
}
