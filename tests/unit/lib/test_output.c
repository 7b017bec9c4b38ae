// SPDX-License-Identifier: GPL-2.0-or-later
/* The output library, from rings to the text sink. */
#include <setjmp.h>

#include "lib/output/text_sink.h"
#include "tests/unit/support/fake_trace.h"

#include <cmocka.h>

#define FIRST_LINE " 0x402004 : first+0x4/0x20 [/usr/bin/prog]"
#define SECOND_LINE " 0x402028 : second+0x8/0x14 [/usr/bin/prog]"

static struct buffer printed; /* both streams, with stderr's pieces in braces */
static bool is_blocked;

static void write_text(void *arg, enum text_stream stream, const char *data, size_t size)
{
	buffer_add_text(&printed, stream == TEXT_STDERR ? "{" : "");
	buffer_add(&printed, data, size);
	buffer_add_text(&printed, stream == TEXT_STDERR ? "}" : "");
}

static bool is_full(void *arg)
{
	return is_blocked;
}

static struct fake_trace *open_trace(void **state)
{
	buffer_release(&printed);
	is_blocked = false;
	fake_trace_open(*state, text_sink_new(&(struct text_writer){ write_text, is_full, NULL }));
	return *state;
}

static void expect(struct fake_trace *trace, const char *text)
{
	fake_trace_drain(trace);
	assert_string_equal(buffer_text(&printed), text);
	buffer_truncate(&printed, 0);
}

static void print_stack(struct fake_trace *trace, enum tc_stack_style style, enum tc_stack_end end,
			struct tc_frame inner, struct tc_frame outer)
{
	fake_hit(trace, 0, 1);
	fake_stack(trace, style, end, (struct tc_frame[]){ inner, outer }, 2);
	fake_publish(trace);
}

static void print_usual_stack(struct fake_trace *trace, enum tc_stack_end end, enum tc_found_by by)
{
	print_stack(trace, TC_STYLE_FULL, end, fake_frame(0x2004, TC_FOUND_BY_REGISTERS),
		    fake_frame(0x2028, by));
}

static void test_lanes_merge_in_time_order(void **state)
{
	struct fake_trace *trace = open_trace(state);

	fake_hit(trace, 1, 20);
	fake_text(trace, "b");
	fake_text(trace, "B");
	fake_publish(trace);
	fake_say(trace, 1, 50, "e");
	fake_say(trace, 0, 30, "c");
	fake_say(trace, 0, 40, "d");
	fake_say(trace, FAKE_CONTROL_LANE, 10, "a");
	fake_say(trace, FAKE_CONTROL_LANE, 60, "f");
	assert_int_equal(output_oldest_ns(trace->output), 10);
	expect(trace, "abBcdef");
	assert_int_equal(output_oldest_ns(trace->output), U64_MAX);
	assert_int_equal(output_counters(trace->output).hits, 6);
}

static void test_a_recent_hit_waits_for_older_ones(void **state)
{
	struct fake_trace *trace = open_trace(state);
	u64 recent = tc_clock_ns() + 200000000, deadline;

	fake_say(trace, 0, recent, "b");
	deadline = output_drain(trace->output, false);
	/* On a machine that stalled meanwhile, the hit is rightly no longer recent. */
	if (tc_clock_ns() < recent) {
		assert_int_not_equal(deadline, OUTPUT_NO_DEADLINE);
		fake_say(trace, 1, recent - 1, "a");
		expect(trace, "ab");
	} else {
		expect(trace, "b");
	}
}

static void test_the_ring_wraps(void **state)
{
	struct fake_trace *trace = open_trace(state);
	char text[400];

	for (int i = 0; i < 2000; i++) {
		snprintf(text, sizeof(text), "%*d", i % 397, i);
		fake_say(trace, 0, i, text);
		expect(trace, text);
	}
	assert_int_equal(trace->rings[0].shared->tail, trace->rings[0].head);
	assert_int_equal(trace->rings[0].shared->wake_at, trace->rings[0].head + 1);
	assert_int_equal(output_counters(trace->output).damaged, 0);
}

static void test_a_full_sink_leaves_hits_to_the_next_reader(void **state)
{
	struct fake_trace *trace = open_trace(state);

	fake_say(trace, 0, 1, "a");
	expect(trace, "a");
	is_blocked = true;
	fake_say(trace, 0, 2, "b");
	expect(trace, "");
	assert_int_equal(trace->rings[0].shared->wake_at, U64_MAX);
	expect(open_trace(state), "b");
}

static void test_formats(void **state)
{
	struct fake_trace *trace = open_trace(state);
	struct {
		s64 number;
		char text[1000];
	} arguments = { .number = -7 };
	char expected[1010];

	memset(arguments.text, 'x', sizeof(arguments.text) - 1);
	fake_hit(trace, 0, 1);
	fake_record(trace, TC_RECORD_PRINT, FAKE_FORMAT_PAIR, &arguments, sizeof(arguments));
	fake_publish(trace);
	snprintf(expected, sizeof(expected), "-7 %s\n", arguments.text);
	expect(trace, expected);
}

static void test_stacks_as_arguments(void **state)
{
	struct fake_trace *trace = open_trace(state);
	const struct tc_frame frames[] = { fake_frame(0x2004, TC_FOUND_BY_REGISTERS),
					   fake_frame(0x2028, TC_FOUND_BY_FRAME_POINTER) };
	struct buffer arguments = {};

	buffer_add(&arguments, &(s64){ 5 }, sizeof(s64));
	fake_add_stack_data(&arguments, TC_END_NO_CFI, frames, 2);
	fake_hit(trace, 0, 1);
	fake_record(trace, TC_RECORD_PRINT, FAKE_FORMAT_HEX, arguments.data + 8,
		    arguments.size - 8);
	fake_record(trace, TC_RECORD_PRINT, FAKE_FORMAT_NAMED, arguments.data, arguments.size);
	fake_publish(trace);
	buffer_release(&arguments);

	trace->place_error = -EAGAIN;
	expect(trace, "");
	trace->place_error = 0;
	expect(trace, "<0x402004 0x402028 >5:\nfirst+0x4 [prog]\nsecond+0x8 [prog]\n");
}

static void test_a_return_address_belongs_to_the_call_before_it(void **state)
{
	struct fake_trace *trace = open_trace(state);

	print_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE,
		    fake_frame(0x2020, TC_FOUND_BY_REGISTERS),
		    fake_frame(0x2020, TC_FOUND_BY_TABLE));
	expect(trace, " 0x402020 : second+0x0/0x14 [/usr/bin/prog]\n"
		      " 0x402020 : first+0x20/0x20 [/usr/bin/prog]\n");
}

static void test_names_are_not_kept_between_drains(void **state)
{
	struct fake_trace *trace = open_trace(state);

	print_usual_stack(trace, TC_END_COMPLETE, TC_FOUND_BY_TABLE);
	print_stack(trace, TC_STYLE_BRIEF, TC_END_COMPLETE,
		    fake_frame(0x2004, TC_FOUND_BY_REGISTERS),
		    fake_frame(0x2028, TC_FOUND_BY_TABLE));
	print_usual_stack(trace, TC_END_COMPLETE, TC_FOUND_BY_TABLE);
	expect(trace, FIRST_LINE "\n" SECOND_LINE "\nfirst+0x4\nsecond+0x8\n" FIRST_LINE
				 "\n" SECOND_LINE "\n");

	trace->place_error = -ENOENT;
	print_usual_stack(trace, TC_END_COMPLETE, TC_FOUND_BY_TABLE);
	expect(trace, " 0x402004\n 0x402028\n");
}

static void test_no_neighbour_lends_its_name(void **state)
{
	struct fake_trace *trace = open_trace(state);

	print_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE, (struct tc_frame){ .pc = 0x7f00 },
		    fake_frame(0x3000, TC_FOUND_BY_TABLE));
	expect(trace, " 0x7f00\n 0x403000 [/usr/bin/prog+0x3000]\n");
}

static void test_inlined_frames(void **state)
{
	struct fake_trace *trace = open_trace(state);

	print_stack(trace, TC_STYLE_FILELINE, TC_END_COMPLETE,
		    fake_frame(0x2010, TC_FOUND_BY_REGISTERS),
		    fake_frame(0x2010, TC_FOUND_BY_TABLE));
	expect(trace, " 0x402010 : helper at util.h:3 [/usr/bin/prog] (inlined)\n"
		      " 0x402010 : first+0x10/0x20 at prog.c:11 [/usr/bin/prog]\n"
		      " 0x402010 : first+0x10/0x20 at prog.c:10 [/usr/bin/prog]\n");
}

static void test_fallbacks_and_early_ends_say_so(void **state)
{
	struct fake_trace *trace = open_trace(state);

	print_usual_stack(trace, TC_END_DEPTH, TC_FOUND_BY_FRAME_POINTER);
	expect(trace, FIRST_LINE "\n" SECOND_LINE " (frame pointer)\n"
				 " (stack ends: depth-limit: it is deeper than MAXBACKTRACE)\n");
	print_usual_stack(trace, TC_END_COMPLETE, TC_FOUND_BY_KERNEL);
	expect(trace, FIRST_LINE "\n" SECOND_LINE "\n");

	trace->config.marks_kernel_unwinder = true;
	print_usual_stack(open_trace(state), TC_END_COMPLETE, TC_FOUND_BY_KERNEL);
	expect(trace, FIRST_LINE "\n" SECOND_LINE " (kernel unwinder)\n");
}

static void test_explain_unwind(void **state)
{
	struct fake_trace *trace = *state;

	trace->config.explain_unwind = true;
	print_usual_stack(open_trace(state), TC_END_COMPLETE, TC_FOUND_BY_TABLE);
	expect(trace, FIRST_LINE
	       " (found by registers; rule cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16] from .eh_frame of "
	       "/usr/bin/prog)\n" SECOND_LINE " (found by table; no rule for this address)\n"
	       " (stack ends: complete: the entry point was reached)\n");
}

static void test_a_pending_stack_holds_output_but_not_the_rings(void **state)
{
	struct fake_trace *trace = open_trace(state);
	const struct tc_frame frames[] = { fake_frame(0x2004, TC_FOUND_BY_REGISTERS),
					   fake_frame(0x2028, TC_FOUND_BY_TABLE) };
	struct buffer expected = {};

	trace->finish_error = -EAGAIN;
	fake_say(trace, 1, 1, "before\n");
	fake_hit(trace, 0, 2);
	fake_text(trace, "same hit\n");
	fake_stack(trace, TC_STYLE_FULL, TC_END_PENDING, frames, 1);
	fake_publish(trace);
	expect(trace, "before\n");

	buffer_add_text(&expected, "same hit\n" FIRST_LINE "\n" SECOND_LINE "\n");
	for (u32 i = 0; i < FAKE_RING_SIZE / 4; i++) {
		fake_say(trace, i % 2, 3 + i, i % 2 ? "odd" : "even");
		buffer_add_text(&expected, i % 2 ? "odd" : "even");
		expect(trace, "");
	}

	trace->finish_error = 0;
	fake_add_stack_data(&trace->whole_stack, TC_END_COMPLETE, frames, 2);
	expect(trace, expected.data);
	assert_int_equal(trace->rings[0].shared->tail, trace->rings[0].head);
	buffer_release(&expected);
}

static void test_a_stack_that_cannot_be_finished_is_printed_as_it_stands(void **state)
{
	struct fake_trace *trace = open_trace(state);

	trace->finish_error = trace->place_error = -ENOENT;
	print_usual_stack(trace, TC_END_PENDING, TC_FOUND_BY_TABLE);
	expect(trace, " 0x402004\n 0x402028\n"
		      " (stack ends: pending: a table that it needs is still being loaded)\n");
}

static void test_diagnostics_and_commands(void **state)
{
	struct fake_trace *trace = open_trace(state);

	fake_hit(trace, 0, 1);
	fake_text(trace, "a");
	fake_record(trace, TC_RECORD_WARNING, 0, "odd\033\n", 6);
	fake_record(trace, TC_RECORD_SYSTEM, 0, "date", 5);
	fake_record(trace, TC_RECORD_ERROR, 0, "bad", 4);
	fake_record(trace, TC_RECORD_ERROR, 1, "lost", 5);
	fake_publish(trace);
	expect(trace, "a{WARNING: odd\\x1b\n}"
		      "{ERROR: bad\n"
		      "a.stp:3:8: note: raised here\n"
		      "    3 | \tx = 1 / 0\n"
		      "      | \t      ^\n}"
		      "{ERROR: lost\n}");
	assert_string_equal(trace->commands.data, "date;");
	assert_int_equal(output_counters(trace->output).errors, 2);
}

static void test_damage_is_counted_and_skipped(void **state)
{
	struct fake_trace *trace = open_trace(state);
	struct tc_record *record;

	fake_hit(trace, 0, 1);
	fake_record(trace, TC_RECORD_TEXT, 9, "overlong", 8);
	fake_record(trace, TC_RECORD_WARNING, 0, "endless!", 8);
	fake_record(trace, TC_RECORD_PRINT, 99, "", 1);
	fake_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE, &(struct tc_frame){}, 1)->stack.depth = 2;
	fake_text(trace, "a");
	record = fake_record(trace, TC_RECORD_TEXT, 1, "b", 1);
	record->size = 0;
	fake_publish(trace);
	expect(trace, "a");
	assert_int_equal(output_counters(trace->output).damaged, 5);

	fake_say(trace, 0, U64_MAX - 1, "c");
	output_drain(trace->output, false);
	assert_string_equal(printed.data, "c");
}

/* The sanitizers are the judges here, together with the hit that must come out after the noise. */
static void test_random_damage(void **state)
{
	struct fake_trace *trace = open_trace(state);
	struct tc_ring *ring = &trace->rings[0];
	unsigned int seed = 1;

	for (int round = 0; round < 5000; round++) {
		u64 start = ring->head;

		print_stack(trace, TC_STYLE_FILELINE, TC_END_COMPLETE,
			    fake_frame(0x2010, TC_FOUND_BY_REGISTERS),
			    fake_frame(0x2028, TC_FOUND_BY_TABLE));
		fake_record(trace, TC_RECORD_PRINT, round % 3, (u64[4]){ 1, 1 }, 32);
		fake_publish(trace);
		for (int i = 0; i < 3; i++)
			ring->data[(start + rand_r(&seed) % (ring->head - start)) % ring->size] ^=
				1 << rand_r(&seed) % 8;
		fake_trace_drain(trace);
		buffer_truncate(&printed, 0);

		fake_say(trace, 0, 1, "sane");
		expect(trace, "sane");
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_trace_setup, fake_trace_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_lanes_merge_in_time_order),
		TEST(test_a_recent_hit_waits_for_older_ones),
		TEST(test_the_ring_wraps),
		TEST(test_a_full_sink_leaves_hits_to_the_next_reader),
		TEST(test_formats),
		TEST(test_stacks_as_arguments),
		TEST(test_a_return_address_belongs_to_the_call_before_it),
		TEST(test_names_are_not_kept_between_drains),
		TEST(test_no_neighbour_lends_its_name),
		TEST(test_inlined_frames),
		TEST(test_fallbacks_and_early_ends_say_so),
		TEST(test_explain_unwind),
		TEST(test_a_pending_stack_holds_output_but_not_the_rings),
		TEST(test_a_stack_that_cannot_be_finished_is_printed_as_it_stands),
		TEST(test_diagnostics_and_commands),
		TEST(test_damage_is_counted_and_skipped),
		TEST(test_random_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
