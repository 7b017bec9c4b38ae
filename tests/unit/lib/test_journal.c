// SPDX-License-Identifier: GPL-2.0-or-later
/* The journal sink, with the entries caught where journald would take them. */
#include <setjmp.h>
#include <time.h>

#include "base/printable.h"
#include "lib/output/journal_sink.h"
#include "tests/unit/support/fake_trace.h"

#include <cmocka.h>

#define RATE 10

struct caught {
	const char **fields;
	int count;
};

static struct arena arena;
static VEC(struct caught) entries;
static int send_error;

/* A field is "NAME=VALUE\n", or "NAME\n", the value's length in 64 bits, the value and "\n". */
static const char *decode_field(const char **at)
{
	const char *start = *at, *end = strchr(start, '\n');
	u64 length;

	*at = end + 1;
	if (memchr(start, '=', end - start))
		return arena_strndup(&arena, start, end - start);
	memcpy(&length, *at, sizeof(length));
	*at += sizeof(length) + length + 1;
	assert_int_equal((*at)[-1], '\n');
	return arena_printf(&arena, "%.*s=%.*s", (int)(end - start), start, (int)length,
			    *at - 1 - length);
}

static int catch_entry(void *arg, const void *data, size_t size)
{
	struct caught entry = { arena_alloc(&arena, 100 * sizeof(char *)), 0 };

	if (send_error)
		return send_error;
	for (const char *at = data; at < (const char *)data + size;)
		entry.fields[entry.count++] = decode_field(&at);
	VEC_PUSH(&entries, entry);
	return 0;
}

static const char *field(size_t entry, const char *name)
{
	size_t length = strlen(name);

	assert_in_range(entry + 1, 1, entries.count);
	for (int i = 0; i < entries.items[entry].count; i++) {
		const char *text = entries.items[entry].fields[i];

		if (strncmp(text, name, length) == 0 && text[length] == '=')
			return text + length + 1;
	}
	return "(none)";
}

static u64 sum(const char *name)
{
	u64 total = 0;

	for (size_t i = 0; i < entries.count; i++)
		total += strtoull(field(i, name), NULL, 10);
	return total;
}

static struct output_sink *new_sink(struct fake_trace *trace)
{
	struct tc_ring_shared *first_lane = trace->mapping;

	return journal_sink_new(&(struct journal_config){ .trace_name = "demo",
							  .rate = RATE,
							  .unwritten = &first_lane->unwritten,
							  .send = catch_entry });
}

static struct fake_trace *open_trace(void **state)
{
	arena_release(&arena);
	VEC_FREE(&entries);
	send_error = 0;
	fake_trace_open(*state, new_sink(*state));
	return *state;
}

static struct tc_stack_record *add_stack(struct fake_trace *trace, u64 time_ns, u32 address)
{
	const struct tc_frame frames[] = { fake_frame(address, TC_FOUND_BY_REGISTERS),
					   fake_frame(0x2028, TC_FOUND_BY_TABLE) };

	fake_hit(trace, 0, time_ns);
	return fake_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE, frames, 2);
}

static void deliver(struct fake_trace *trace)
{
	fake_publish(trace);
	fake_trace_drain(trace);
}

static void test_fields_of_a_stack(void **state)
{
	struct fake_trace *trace = open_trace(state);
	time_t before = time(NULL);

	add_stack(trace, tc_clock_ns(), 0x2004);
	fake_text(trace, "done\n");
	deliver(trace);

	assert_int_equal(entries.count, 2);
	assert_string_equal(field(0, "MESSAGE"), " 0x402004 : first+0x4/0x20 [/usr/bin/prog]\n"
						 " 0x402028 : second+0x8/0x14 [/usr/bin/prog]");
	assert_string_equal(field(0, "MESSAGE_ID"), JOURNAL_ID_STACK);
	assert_string_equal(field(0, "SYSLOG_IDENTIFIER"), "tracectl");
	assert_string_equal(field(0, "TRACE_NAME"), "demo");
	assert_string_equal(field(0, "TRACE_PROBE"), FAKE_POINT);
	assert_string_equal(field(0, "TRACE_PID"), "42");
	assert_string_equal(field(0, "TRACE_COMM"), "prog");
	assert_string_equal(field(0, "TRACE_FRAMES"), "abcd+0x2004 abcd+0x2028");
	/* FNV-1a of the frames, computed with Python. */
	assert_string_equal(field(0, "TRACE_STACK_ID"), "6333fb7dfc103fa9");
	assert_string_equal(field(0, "TRACE_STACK_END"), "complete");
	assert_string_equal(field(0, "TRACE_COUNT"), "1");
	assert_in_range(strtoull(field(0, "TRACE_TIME"), NULL, 10) / 1000000, before - 1,
			time(NULL) + 1);

	assert_string_equal(field(1, "MESSAGE"), "done");
	assert_string_equal(field(1, "TRACE_HIT"), field(0, "TRACE_HIT"));
	assert_string_equal(field(1, "TRACE_COUNT"), "(none)");
}

static void test_a_stack_with_lines_has_its_frames_as_json(void **state)
{
	struct fake_trace *trace = open_trace(state);
	const struct tc_frame frames[] = { fake_frame(0x2014, TC_FOUND_BY_REGISTERS), { .pc = 1 } };

	fake_hit(trace, 0, 1);
	fake_stack(trace, TC_STYLE_FILELINE, TC_END_COMPLETE, frames, ARRAY_SIZE(frames));
	fake_publish(trace);
	add_stack(trace, 2, 0x2014);
	deliver(trace);

	assert_string_equal(
		field(0, "TRACE_FRAME_DETAILS"),
		"[{\"Kind\":\"user\",\"Function\":\"first\",\"Offset\":20,\"File\":\"prog.c\",\"Line\":11,"
		"\"Object\":\"/usr/bin/prog\",\"BuildId\":\"abcd\",\"Address\":8212,"
		"\"Inlined\":[{\"Function\":\"helper\",\"File\":\"util.h\",\"Line\":3}]},"
		"{\"Kind\":\"unknown\"}]");
	assert_string_equal(field(0, "TRACE_FRAMES"), "abcd+0x2014 ?+0x1");
	assert_string_equal(field(1, "TRACE_FRAME_DETAILS"), "(none)");
}

static void test_the_stack_id_ignores_where_code_was_loaded(void **state)
{
	struct fake_trace *trace = open_trace(state);
	struct tc_stack_record *moved;

	add_stack(trace, 1, 0x2004);
	moved = add_stack(trace, 2, 0x2004);
	moved->pid++;
	moved->stack.frames[0].pc += 0x7000000;
	add_stack(trace, 3, 0x2005);
	deliver(trace);

	assert_string_equal(field(0, "TRACE_STACK_ID"), field(1, "TRACE_STACK_ID"));
	assert_string_not_equal(field(0, "TRACE_STACK_ID"), field(2, "TRACE_STACK_ID"));
	assert_string_not_equal(field(0, "TRACE_HIT"), field(1, "TRACE_HIT"));
}

static void test_an_entry_for_each_line(void **state)
{
	struct fake_trace *trace = open_trace(state);

	fake_hit(trace, 0, 1);
	fake_text(trace, "a");
	fake_text(trace, "b\nc");
	fake_publish(trace);
	fake_piece(trace, FAKE_CONTROL_LANE, 2, "d");
	fake_trace_drain(trace);
	fake_say(trace, FAKE_CONTROL_LANE, 2, "e\n");
	fake_trace_drain(trace);

	assert_int_equal(entries.count, 3);
	assert_string_equal(field(0, "MESSAGE"), "ab");
	assert_string_equal(field(1, "MESSAGE"), "c");
	assert_string_equal(field(2, "MESSAGE"), "de");
}

static void test_an_event_between_a_reports_pieces_cuts_no_line(void **state)
{
	struct fake_trace *trace = open_trace(state);

	fake_piece(trace, FAKE_REPORT_LANE, 1, "a\nb");
	fake_say(trace, 0, 2, "event\n");
	fake_trace_drain(trace);
	fake_say(trace, FAKE_REPORT_LANE, 1, "c");
	fake_trace_drain(trace);

	assert_int_equal(entries.count, 3);
	assert_string_equal(field(1, "MESSAGE"), "event");
	assert_string_equal(field(2, "MESSAGE"), "bc");
	assert_string_equal(field(2, "TRACE_TIME"), field(0, "TRACE_TIME"));
}

static void test_times_never_run_backwards(void **state)
{
	struct fake_trace *trace = open_trace(state);

	for (u64 time_ns = 1; time_ns <= 2000; time_ns++) {
		fake_say(trace, FAKE_CONTROL_LANE, time_ns, "line\n");
		fake_trace_drain(trace);
	}
	for (size_t i = 1; i < 2000; i++)
		assert_true(strcmp(field(i - 1, "TRACE_TIME"), field(i, "TRACE_TIME")) <= 0);
}

static void test_stacks_that_differ_in_generated_code_stay_apart(void **state)
{
	struct fake_trace *trace = open_trace(state);

	for (u32 i = 0; i < 5 * RATE; i++) {
		const struct tc_frame frames[] = { { .pc = 0x7000 + i },
						   fake_frame(0x2028, TC_FOUND_BY_TABLE) };

		fake_hit(trace, 0, 1 + i);
		fake_stack(trace, TC_STYLE_FULL, TC_END_COMPLETE, frames, 2);
		deliver(trace);
	}
	assert_int_equal(entries.count, 5 * RATE);
	assert_string_equal(field(1, "TRACE_FRAMES"), "?+0x7001 abcd+0x2028");
	assert_string_not_equal(field(0, "TRACE_STACK_ID"), field(1, "TRACE_STACK_ID"));
}

static void test_foreign_text_stays_text(void **state)
{
	struct fake_trace *trace = open_trace(state);

	memcpy(add_stack(trace, 1, 0x2004)->comm, "\nTRACE_PID=1\033[2J", 16);
	fake_text(trace, "\033]0;x\a\r\xff\n");
	deliver(trace);

	assert_string_equal(field(0, "TRACE_COMM"), "\\x0aTRACE_PID=1\\x1b[2J");
	assert_string_equal(field(0, "TRACE_PID"), "42");
	assert_string_equal(field(1, "MESSAGE"), "\\x1b]0;x\\x07\\x0d\\xff");
}

static void test_what_is_printable(void **state)
{
	static const char *const cases[][2] = {
		{ "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\t",
		  "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\t" },
		{ "\x7f\xc2\x9b", "\\x7f\\xc2\\x9b" },			 /* DEL and CSI */
		{ "\xc0\x9b\xe0\x83\xa9", "\\xc0\\x9b\\xe0\\x83\\xa9" }, /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },			 /* a surrogate */
		{ "a\xe2\x82", "a\\xe2\\x82" },				 /* cut short */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer text = {};

		buffer_add_printable(&text, cases[i][0], strlen(cases[i][0]), "\t");
		assert_string_equal(text.data, cases[i][1]);
		buffer_release(&text);
	}
}

static void test_repeats_under_the_rate_are_all_logged(void **state)
{
	struct fake_trace *trace = open_trace(state);

	for (u64 i = 0; i < 100; i++) {
		add_stack(trace, i * NSEC_PER_SEC / RATE, 0x2004);
		deliver(trace);
	}
	assert_int_equal(entries.count, 100);
}

static void test_repeats_above_the_rate_add_up(void **state)
{
	struct fake_trace *trace = open_trace(state);
	struct output_sink *sink = trace->config.sink;
	size_t before;

	for (u64 i = 0; i < 20000; i++) {
		add_stack(trace, i, 0x2004)->pid += i % 2;
		deliver(trace);
	}
	before = entries.count;
	add_stack(trace, 20000, 0x2005);
	deliver(trace);
	assert_int_equal(entries.count, before + 1);

	sink->flush(sink, tc_clock_ns() + 10 * NSEC_PER_SEC);
	assert_int_equal(sum("TRACE_COUNT"), 20001);
	add_stack(trace, 20001, 0x2004);
	deliver(trace);
	fake_trace_close(trace);
	assert_int_equal(sum("TRACE_COUNT"), 20002);
	assert_in_range(entries.count, 5, RATE + 20);
}

static void test_dropped_lines_are_reported(void **state)
{
	struct fake_trace *trace = open_trace(state);

	send_error = -ENOBUFS;
	for (u64 i = 0; i < 1000; i++) {
		fake_say(trace, 0, i, "line\n");
		fake_say(trace, FAKE_CONTROL_LANE, i, "result\n");
		fake_trace_drain(trace);
		send_error = 0;
	}
	fake_trace_close(trace);

	/* A burst is ten seconds' worth, the control lane is not limited, and two sends failed. */
	assert_int_equal(sum("TRACE_DROPPED"), 1000 - 10 * RATE + 2);
	assert_string_equal(field(entries.count - 1, "MESSAGE_ID"), JOURNAL_ID_DROPPED);
}

static void test_new_stacks_have_a_limit_too(void **state)
{
	struct fake_trace *trace = open_trace(state);

	for (u32 i = 0; i < 3000; i++) {
		add_stack(trace, i, 0x2004)->pid = i;
		deliver(trace);
	}
	fake_trace_close(trace);
	assert_int_equal(sum("TRACE_COUNT"), 10 * JOURNAL_DEFAULT_RATE);
	assert_int_equal(sum("TRACE_DROPPED"), 3000 - 10 * JOURNAL_DEFAULT_RATE);
}

static void test_hits_wait_in_the_ring_while_the_journal_is_full(void **state)
{
	struct fake_trace *trace = open_trace(state);
	u32 count = 0;
	u64 due_ns;

	send_error = -EAGAIN;
	while (output_is_empty(trace->output)) {
		assert_in_range(count, 0, 100000);
		fake_say(trace, FAKE_CONTROL_LANE, count, arena_printf(&arena, "%u\n", count));
		count++;
		output_drain(trace->output, true);
	}
	send_error = 0;
	due_ns = output_drain(trace->output, true);
	assert_in_range(due_ns, 0, tc_clock_ns());
	fake_trace_drain(trace);

	assert_int_equal(entries.count, count);
	for (u32 i = 0; i < count; i++)
		assert_int_equal(strtoul(field(i, "MESSAGE"), NULL, 10), i);
}

static void test_the_next_reader_reports_what_was_owed(void **state)
{
	struct fake_trace *trace = open_trace(state);

	send_error = -EAGAIN;
	for (u64 i = 0; i < 500; i++) {
		add_stack(trace, i, 0x2004);
		fake_text(trace, "line\n");
		deliver(trace);
	}
	fake_trace_close(trace);
	send_error = 0;
	for (int readers = 0; readers < 2; readers++) {
		fake_trace_open(trace, new_sink(trace));
		fake_trace_close(trace);
	}
	assert_int_equal(entries.count, 1);
	assert_string_equal(field(0, "TRACE_DROPPED"), "1000");
	assert_string_equal(field(0, "TRACE_REPEATED"), "0");
}

static void test_a_flight_recorder_keeps_the_latest_of_all_lanes(void **state)
{
	struct fake_trace *trace = *state;

	/* Each of these hits takes 32 bytes. */
	trace->config.flight_recorder = 150 * 32;
	open_trace(state);
	for (u64 i = 1; i <= 1000; i++) {
		fake_say(trace, i % 7 == 0, i, arena_printf(&arena, "%llu\n", i));
		output_drain(trace->output, true);
	}
	fake_hit(trace, 0, 1001);
	fake_record(trace, TC_RECORD_WARNING, 0, "now", sizeof("now"));
	fake_publish(trace);
	for (int readers = 0; readers < 2; readers++) {
		output_drain(trace->output, true);
		fake_trace_close(trace);
		fake_trace_open(trace, new_sink(trace));
	}
	assert_int_equal(entries.count, 1);
	assert_string_equal(field(0, "MESSAGE"), "WARNING: now");

	fake_hit(trace, 1, 1002);
	fake_record(trace, TC_RECORD_RELEASE, 0, "", 0);
	fake_publish(trace);
	fake_say(trace, 0, 1003, "later\n");
	output_drain(trace->output, true);
	/* They are more than the log rate's burst. */
	assert_int_equal(entries.count, 1 + 149);
	for (u32 i = 1; i < entries.count; i++)
		assert_int_equal(strtoul(field(i, "MESSAGE"), NULL, 10), 851 + i);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fake_trace_setup, fake_trace_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_fields_of_a_stack),
		TEST(test_a_stack_with_lines_has_its_frames_as_json),
		TEST(test_the_stack_id_ignores_where_code_was_loaded),
		TEST(test_an_entry_for_each_line),
		TEST(test_an_event_between_a_reports_pieces_cuts_no_line),
		TEST(test_times_never_run_backwards),
		TEST(test_stacks_that_differ_in_generated_code_stay_apart),
		TEST(test_foreign_text_stays_text),
		TEST(test_what_is_printable),
		TEST(test_repeats_under_the_rate_are_all_logged),
		TEST(test_repeats_above_the_rate_add_up),
		TEST(test_dropped_lines_are_reported),
		TEST(test_new_stacks_have_a_limit_too),
		TEST(test_hits_wait_in_the_ring_while_the_journal_is_full),
		TEST(test_the_next_reader_reports_what_was_owed),
		TEST(test_a_flight_recorder_keeps_the_latest_of_all_lanes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
