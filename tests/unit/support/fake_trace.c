// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/tables/lines.h"
#include "runtime/tables/symbols.h"
#include "runtime/tables/unwind.h"
#include "runtime/user/builder.h"
#include "tests/unit/support/fake_trace.h"

#define ADD(buffer, ...) buffer_add(buffer, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static const struct tc_segment segment = { .start = 0x1000, .size = 0x1000, .address = 0x2000 };

static void build_symbols(struct buffer *to)
{
	static const char names[] = "first\0second";

	ADD(to, (struct tc_symbol_table){ TC_SYMBOLS_MAGIC, 2, sizeof(names), 0 });
	ADD(to, (struct tc_symbol[]){ { 0x2000, 0x2000, 0x20, 0 }, { 0x2020, 0x2020, 0x14, 6 } });
	ADD(to, names);
}

static void build_lines(struct buffer *to)
{
	static const char texts[] = "\0prog.c\0util.h\0helper";
	static const struct tc_line_row rows[] = {
		{ 0x2000, 1 }, { 0x2010, 3 }, { 0x2020, 4 }, { 0x2034, 0 }
	};
	static const struct tc_line lines[] = {
		{},
		{ .file = 1, .number = 10 },
		{ .file = 1, .number = 11 },
		{ .file = 8, .function = 15, .caller = 2, .number = 3, .depth = 1 },
		{ .file = 1, .number = 20 },
	};

	ADD(to, (struct tc_line_table){ TC_LINES_MAGIC, ARRAY_SIZE(rows), ARRAY_SIZE(lines),
					sizeof(texts) });
	ADD(to, rows);
	ADD(to, lines);
	ADD(to, texts);
}

static void build_unwind(struct buffer *to)
{
	static const struct tc_rule rules[] = {
		{},
		{ .cfa_kind = TC_CFA_REGISTER,
		  .cfa_register = 7,
		  .cfa_offset = 16,
		  .ra_kind = TC_SAVE_AT_CFA,
		  .ra_offset = -8,
		  .fp_kind = TC_SAVE_AT_CFA,
		  .fp_offset = -16 },
	};

	ADD(to, (struct tc_unwind_table){ .magic = TC_UNWIND_MAGIC,
					  .block_shift = 12,
					  .base = 0x2000,
					  .rule_count = 2,
					  .block_count = 1,
					  .row_count = 2 });
	ADD(to, rules);
	ADD(to, (u32[]){ 0, 2 });
	ADD(to, (struct tc_row[]){ { 0, 1 }, { 0x20, 0 } });
}

static void build_bundle(struct fake_trace *trace)
{
	struct tc_builder *builder = tc_builder_new();
	struct bundle *bundle = &trace->bundle;

	tc_build_format(builder, "%d %s\n", "ls");
	tc_build_format(builder, "<%s>", "k");
	tc_build_format(builder, "%d:\n%s", "lK");
	tc_builder_finish(builder, &trace->image);
	tc_builder_free(builder);

	bundle->image = trace->image.data;
	bundle->image_size = trace->image.size;
	VEC_PUSH_IN(&bundle->arena, &bundle->sites, { .texts[TC_TEXT_POINT] = FAKE_POINT });
	VEC_PUSH_IN(&bundle->arena, &bundle->positions, { "a.stp", 3, 8, "\tx = 1 / 0" });
}

static int find_object(void *arg, u32 mapped, bool needs_lines, struct symbolizer_object *ret)
{
	const struct fake_trace *trace = arg;

	if (mapped != FAKE_PLACE || trace->place_error)
		return trace->place_error ?: -ENOENT;
	*ret = (struct symbolizer_object){
		.path = "/usr/bin/prog",
		.build_id = "abcd",
		.segments = &segment,
		.segment_count = 1,
		.symbols = (const void *)trace->symbols.data,
		.lines = needs_lines ? (const void *)trace->lines.data : NULL,
		.unwind = (const void *)trace->unwind.data,
		.unwind_source = ".eh_frame of /usr/bin/prog, .debug_frame of /prog.debug",
	};
	return 0;
}

static int finish_stack(void *arg, u64 serial, struct buffer *ret)
{
	const struct fake_trace *trace = arg;

	if (!trace->finish_error)
		buffer_add(ret, trace->whole_stack.data, trace->whole_stack.size);
	return trace->finish_error;
}

static void run_command(void *arg, const char *command)
{
	struct fake_trace *trace = arg;

	buffer_printf(&trace->commands, "%s;", command);
}

int fake_trace_setup(void **state)
{
	struct fake_trace *trace = NEW(struct fake_trace);

	build_bundle(trace);
	build_symbols(&trace->symbols);
	build_lines(&trace->lines);
	build_unwind(&trace->unwind);
	trace->mapping = xzalloc(tc_ring_data_offset(FAKE_LANES, FAKE_RING_SIZE, FAKE_LANES));
	for (u32 i = 0; i < FAKE_LANES; i++)
		tc_ring_init(&trace->rings[i], trace->mapping, FAKE_LANES, FAKE_RING_SIZE, i);
	trace->config = (struct output_config){
		.bundle = &trace->bundle,
		.rings = trace->mapping,
		.lanes = FAKE_LANES,
		.ring_size = FAKE_RING_SIZE,
		.host = { .find_object = find_object,
			  .finish_stack = finish_stack,
			  .run_command = run_command,
			  .arg = trace },
	};
	*state = trace;
	return 0;
}

int fake_trace_teardown(void **state)
{
	struct fake_trace *trace = *state;
	struct buffer *buffers[] = { &trace->image,  &trace->symbols,	  &trace->lines,
				     &trace->unwind, &trace->whole_stack, &trace->commands };

	fake_trace_close(trace);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffer_release(buffers[i]);
	arena_release(&trace->bundle.arena);
	free(trace->mapping);
	free(trace);
	return 0;
}

void fake_trace_open(struct fake_trace *trace, struct output_sink *sink)
{
	fake_trace_close(trace);
	trace->config.sink = sink;
	if (output_new(&trace->config, &trace->output, NULL))
		abort();
}

void fake_trace_close(struct fake_trace *trace)
{
	output_free(trace->output);
	trace->output = NULL;
}

void fake_trace_drain(struct fake_trace *trace)
{
	u64 hits;

	do {
		hits = output_counters(trace->output).hits;
		output_drain(trace->output, true);
	} while (!output_is_empty(trace->output) && output_counters(trace->output).hits > hits);
}

void *fake_record(struct fake_trace *trace, enum tc_record_type type, u32 detail,
		  const void *payload, size_t size)
{
	struct tc_record *record =
		tc_ring_reserve(trace->ring, type, detail, sizeof(*record) + ALIGN(size, 8));

	if (!record)
		abort();
	memset(record + 1, 0xff, ALIGN(size, 8));
	memcpy(record + 1, payload, size);
	return record;
}

void fake_hit(struct fake_trace *trace, u32 lane, u64 time_ns)
{
	trace->ring = &trace->rings[lane];
	fake_record(trace, TC_RECORD_HIT, 0, &time_ns, sizeof(time_ns));
}

void fake_text(struct fake_trace *trace, const char *text)
{
	fake_record(trace, TC_RECORD_TEXT, strlen(text), text, strlen(text));
}

void fake_add_stack_data(struct buffer *to, enum tc_stack_end end, const struct tc_frame *frames,
			 u32 depth)
{
	ADD(to, (struct tc_stack_data){
			.serial = 1, .depth = depth, .end = end, .flags = TC_STACK_USER });
	buffer_add(to, frames, depth * sizeof(*frames));
}

struct tc_stack_record *fake_stack(struct fake_trace *trace, enum tc_stack_style style,
				   enum tc_stack_end end, const struct tc_frame *frames, u32 depth)
{
	const struct tc_stack_record task = { .pid = 42, .tid = 43, .comm = "prog" };
	struct tc_stack_record *record;
	struct buffer bytes = {};

	buffer_add(&bytes, &task, offsetof(struct tc_stack_record, stack));
	fake_add_stack_data(&bytes, end, frames, depth);
	record = fake_record(trace, TC_RECORD_STACK, style, bytes.data + sizeof(task.header),
			     bytes.size - sizeof(task.header));
	buffer_release(&bytes);
	return record;
}

void fake_publish(struct fake_trace *trace)
{
	tc_ring_publish(trace->ring);
}

void fake_say(struct fake_trace *trace, u32 lane, u64 time_ns, const char *text)
{
	fake_hit(trace, lane, time_ns);
	fake_text(trace, text);
	fake_publish(trace);
}

struct tc_frame fake_frame(u32 address, enum tc_found_by found_by)
{
	return (struct tc_frame){
		.pc = 0x400000 + address,
		.offset = address - segment.address + segment.start,
		.id = FAKE_PLACE,
		.kind = TC_FRAME_USER,
		.found_by = found_by,
		.is_return = found_by != TC_FOUND_BY_REGISTERS,
	};
}

void fake_piece(struct fake_trace *trace, u32 lane, u64 time_ns, const char *text)
{
	trace->ring = &trace->rings[lane];
	fake_record(trace, TC_RECORD_PIECE, 0, &time_ns, sizeof(time_ns));
	fake_text(trace, text);
	fake_publish(trace);
}
