// SPDX-License-Identifier: GPL-2.0-or-later
/* Lowered code: operators, calls, failures, the action budget and output. */
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/exec/state.h"
#include "runtime/load/program.h"

static void test_operators_agree_with_c(void **state)
{
	static const struct {
		s64 a;
		enum tc_binary op;
		s64 b, expected;
	} cases[] = {
		{ S64_MAX, TC_ADD, 1, S64_MIN },
		{ 3, TC_SUBTRACT, 1LL << 40, 3 - (1LL << 40) },
		{ -7, TC_MULTIPLY, -6, 42 },
		{ -7, TC_DIVIDE, 2, -3 },
		{ -7, TC_MODULO, 2, -1 },
		{ S64_MIN, TC_DIVIDE, -1, S64_MIN },
		{ S64_MIN, TC_MODULO, -1, 0 },
		{ -1, TC_AND, 0xffffffffLL, 0xffffffffLL },
		{ 5, TC_OR, -8, -3 },
		{ 5, TC_XOR, 6, 3 },
		{ 1, TC_SHIFT_LEFT, 65, 2 },
		{ -8, TC_SHIFT_RIGHT, 1, -4 },
		{ -8, TC_SHIFT_RIGHT_UNSIGNED, -1, 1 },
	};
	struct machine *m = *state;
	u32 handler = HANDLER(), x = SLOT(LONG), y = SLOT(LONG);
	struct buffer expected = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EMIT(BINARY, (.mode = cases[i].op, .result = x), LONG(cases[i].a),
		     LONG(cases[i].b));
		EMIT(MOVE, (.result = y), LONG(cases[i].b));
		EMIT(BINARY, (.mode = cases[i].op, .result = y), LONG(cases[i].a), y);
		PRINT("%d %d\n", x, y);
		buffer_printf(&expected, "%lld %lld\n", cases[i].expected, cases[i].expected);
	}
	for (int op = 0; op < TC_UNARY_COUNT; op++) {
		EMIT(UNARY, (.mode = op, .result = x), LONG(5));
		PRINT("%d ", x);
	}
	buffer_printf(&expected, "%d %d %d ", -5, ~5, !5);
	assert_string_equal(machine_run(m, handler, 0), expected.data);
	buffer_release(&expected);
}

static void test_strings_compare_like_strcmp(void **state)
{
	static const char *const texts[] = { "",	  "a", "abcdefg", "abcdefgh",
					     "abcdefghi", "b", "\xe9" };
	struct machine *m = *state;
	u32 handler = HANDLER(), s = SLOT(STRING), x = SLOT(LONG);
	struct buffer expected = {};

	for (size_t i = 0; i < ARRAY_SIZE(texts) * ARRAY_SIZE(texts); i++) {
		const char *a = texts[i / ARRAY_SIZE(texts)], *b = texts[i % ARRAY_SIZE(texts)];
		int order = strcmp(a, b);

		/* Leaves other bytes after the NUL. */
		EMIT(MOVE, (.result = s), STRING("zzzzzzzzzzzzzzzzzzzz"));
		EMIT(BUILTIN, (.index = TC_BUILTIN_substr, .result = s), STRING(a), LONG(0),
		     LONG(99));
		for (int comparison = 0; comparison < TC_COMPARISON_COUNT; comparison++) {
			EMIT(COMPARE, (.mode = comparison, .result = x), s, STRING(b));
			PRINT("%d", x);
		}
		buffer_printf(&expected, "%d%d%d%d%d%d", order == 0, order != 0,
			      order<0, order >= 0, order> 0, order <= 0);
	}
	assert_string_equal(machine_run(m, handler, 0), expected.data);
	buffer_release(&expected);
}

static void test_strings_are_cut_and_may_be_their_own_operands(void **state)
{
	struct machine *m = *state;
	u32 handler = HANDLER(), s = SLOT(STRING);

	m->limits.max_string_length = 19;
	EMIT(CONCAT, (.result = s), s, STRING("bc"));
	EMIT(CONCAT, (.result = s), STRING("a"), s);
	EMIT(CONCAT, (.result = s), s, s);
	EMIT(PRINT, (.index = tc_build_format(m->builder, "<%s>", "s"), .result = s), s);
	PRINT("%s ", s);
	EMIT(CONCAT, (.result = s), s, STRING("0123456789abcdef"));
	PRINT("%s %s", s, STRING("0123456789abcdefghijklmnopqrstuvwxyz"));
	assert_string_equal(machine_run(m, handler, 0),
			    "<abcabc> <abcabc>0123456789 0123456789abcdefgh");
}

static void test_slots_start_empty_on_each_hit(void **state)
{
	struct machine *m = *state;
	u32 few = HANDLER(), x = SLOT(LONG), s = SLOT(STRING), skip = LABEL(), many;

	EMIT(JUMP, (.target = skip));
	EMIT(MOVE, (.result = x), LONG(1));
	PLACE(skip);
	PRINT("%d%s", x, s);
	EMIT(MOVE, (.result = x), LONG(7));
	EMIT(MOVE, (.result = s), STRING("old"));

	many = HANDLER();
	for (int i = 0; i < 100; i++) {
		s = SLOT(STRING);
		PRINT("%s", s);
		EMIT(MOVE, (.result = s), STRING("old"));
	}
	for (int hit = 0; hit < 2; hit++) {
		assert_string_equal(machine_run(m, few, 0), "0");
		assert_string_equal(machine_run(m, many, 0), "");
	}
}

static u32 write_fibonacci(struct machine *m)
{
	u32 function = machine_function(m, "l", 'l', 0), n = tc_build_parameter(m->builder, 0);
	u32 a = SLOT(LONG), b = SLOT(LONG), recurse = LABEL();

	EMIT(JUMP_IF, (.mode = TC_GE, .target = recurse), n, LONG(2));
	EMIT(RETURN, (), n);
	PLACE(recurse);
	EMIT(BINARY, (.mode = TC_SUBTRACT, .result = a), n, LONG(1));
	EMIT(CALL, (.index = function, .result = a, .position = 3), a);
	EMIT(BINARY, (.mode = TC_SUBTRACT, .result = b), n, LONG(2));
	EMIT(CALL, (.index = function, .result = b), b);
	EMIT(BINARY, (.mode = TC_ADD, .result = a), a, b);
	EMIT(RETURN, (), a);
	return function;
}

static void test_recursion_stops_at_the_nesting_limit(void **state)
{
	struct machine *m = *state;
	u32 fibonacci = write_fibonacci(m), handler = HANDLER(), x = SLOT(LONG);

	m->limits.max_nesting = 10;
	EMIT(CALL, (.index = fibonacci, .result = x), LONG(10));
	PRINT("%d", x);
	EMIT(CALL, (.index = fibonacci, .result = x), LONG(11));
	assert_string_equal(
		machine_run(m, handler, 0),
		"55[error at 3: MAXNESTING exceeded: calls are nested more than 10 deep]");
}

static void test_a_function_can_decline(void **state)
{
	struct machine *m = *state;
	u32 picky = machine_function(m, "ls", 's', 0), accept = LABEL(), handler, s, other;

	EMIT(JUMP_IF, (.mode = TC_NE, .target = accept), tc_build_parameter(m->builder, 0),
	     LONG(0));
	EMIT(DECLINE, ());
	PLACE(accept);
	EMIT(RETURN, (), tc_build_parameter(m->builder, 1));

	handler = HANDLER(), s = SLOT(STRING), other = LABEL();
	EMIT(CALL, (.index = picky, .result = s, .target = other), LONG(1), STRING("first"));
	EMIT(CALL, (.index = picky, .result = s, .target = other), LONG(0), STRING("second"));
	PRINT("not reached");
	PLACE(other);
	PRINT("%s", s);
	EMIT(CALL, (.index = picky), LONG(0), s);
	assert_string_equal(machine_run(m, handler, 0),
			    "first[error: all functions exhausted: each overload ran 'next']");
}

static void test_errors_unwind_to_a_catch_or_are_reported(void **state)
{
	struct machine *m = *state;
	u32 divide = machine_function(m, "l", 'l', 0), x = SLOT(LONG), handler, s, caught;

	EMIT(BINARY, (.mode = TC_DIVIDE, .result = x), LONG(1), tc_build_parameter(m->builder, 0));

	handler = HANDLER(), x = SLOT(LONG), s = SLOT(STRING), caught = LABEL();
	EMIT(MOVE, (.result = x), LONG(9));
	EMIT(CALL, (.index = divide, .result = x, .on_error = caught), LONG(0));
	PRINT("not reached");
	PLACE(caught);
	EMIT(CAUGHT, (.result = s));
	PRINT("%s, %d", s, x);
	EMIT(CALL, (.index = divide, .position = 12), LONG(0));
	assert_string_equal(machine_run(m, handler, 0),
			    "division by 0, 9[error at 12: division by 0]");
	assert_int_equal(machine_hit(m, handler, 0), TC_RESULT_ERROR);
}

static void test_abort_passes_a_catch_and_is_no_error(void **state)
{
	struct machine *m = *state;
	u32 handler = HANDLER(), caught = LABEL();

	EMIT(BUILTIN, (.index = TC_BUILTIN_warn), STRING("w"));
	EMIT(BUILTIN, (.index = TC_BUILTIN_system), STRING("s"));
	EMIT(BUILTIN, (.index = TC_BUILTIN_abort, .on_error = caught));
	PLACE(caught);
	PRINT("not reached");
	assert_string_equal(machine_run(m, handler, 0), "[warning: w][system: s]");
	assert_int_equal(machine_hit(m, handler, 0), TC_RESULT_DONE);
}

static void test_the_budget_is_exact_and_cannot_be_caught(void **state)
{
	struct machine *m = *state;
	u32 turns = GLOBAL("", .type = 'l'), handler = HANDLER(), top = LABEL(), caught = LABEL();

	m->limits.max_action = 5000;
	PLACE(top);
	EMIT(INCREASE, (.index = turns), LONG(1));
	EMIT(JUMP, (.target = top, .on_error = caught));
	PLACE(caught);
	PRINT("not reached");
	assert_non_null(strstr(machine_run(m, handler, 0), "[error: MAXACTION exceeded"));
	assert_int_equal(m->program->variables[turns].value.number, 5001);
	machine_run(m, handler, MACHINE_CONTROL_LANE);
	assert_int_equal(m->program->variables[turns].value.number, 5001 + 50001);
}

static void test_a_handler_may_be_larger_than_a_jump_reaches(void **state)
{
	struct machine *m = *state;
	u32 fibonacci = write_fibonacci(m), total = GLOBAL("", .type = 'l'), handler = HANDLER();
	u32 i = SLOT(LONG), x = SLOT(LONG), caught = LABEL();

	EMIT_FOR(i, 3)
	{
		for (int n = 0; n < 20000; n++) {
			if (n % 5000 == 0)
				EMIT(CALL, (.index = fibonacci, .result = x), LONG(3));
			EMIT(INCREASE, (.index = total), x);
		}
	}
	EMIT(BUILTIN, (.index = TC_BUILTIN_error, .on_error = caught), STRING(""));
	for (int n = 0; n < 20000; n++)
		EMIT(INCREASE, (.index = total), x);
	PLACE(caught);
	EMIT(GET, (.index = total, .result = x));
	PRINT("%d", x);
	assert_string_equal(machine_run(m, handler, 0), "120000");
	assert_string_equal(machine_run(m, handler, 1), "240000");
}

static void test_a_control_handler_runs_nowhere_else(void **state)
{
	struct machine *m = *state;
	u32 handler = machine_function(m, "", 'v', TC_FUNCTION_HANDLER | TC_FUNCTION_CONTROL);

	PRINT("ran");
	assert_string_equal(machine_run(m, handler, MACHINE_CONTROL_LANE), "ran");
	assert_string_equal(machine_run(m, handler, 0),
			    "[error: this handler is only for begin, end and error probes]");
}

static void test_output_is_lost_whole_except_on_the_control_lane(void **state)
{
	struct machine *m = *state;
	u32 handler = HANDLER(), i = SLOT(LONG), brief;

	EMIT_FOR(i, 1000)
	{
		PRINT("%s", STRING("twenty bytes of text"));
	}
	brief = HANDLER();
	PRINT("%d %s", LONG(1), STRING("two"));

	assert_string_equal(machine_run(m, handler, 0), "");
	assert_int_equal(tc_program_context(m->program, 0)->lost_output, 1);
	assert_int_equal(strlen(machine_run(m, handler, MACHINE_CONTROL_LANE)), 20000);
	for (int hit = 0; hit < 2000; hit++)
		assert_string_equal(machine_run(m, brief, 0), "1 two");

	/* With no reader, each hit is either there or counted. */
	buffer_truncate(&m->output, 0);
	for (int hit = 0; hit < 2000; hit++)
		machine_hit(m, brief, 1);
	machine_drain(m);
	assert_int_equal(m->output.size / 5 + tc_program_context(m->program, 1)->lost_output, 2000);
}

static void test_memory_is_dumped_at_the_hit(void **state)
{
	static const char bytes[] = "AB\x01\xff";
	struct machine *m = *state;
	u32 handler = HANDLER();

	PRINT("%#.2m|%#10.4M|%#.*M", LONG((long)bytes), LONG((long)bytes), LONG(1),
	      LONG((long)bytes));
	PRINT("%#m", LONG(8));
	assert_string_equal(machine_run(m, handler, 0),
			    "AB|  414201ff|41[error: read fault at user address 0x8]");
}

static void test_speculation_is_printed_on_commit(void **state)
{
	struct machine *m = *state;
	u32 handler = HANDLER();

	EMIT(BUILTIN, (.index = TC_BUILTIN_speculate), LONG(1), STRING("a"));
	EMIT(BUILTIN, (.index = TC_BUILTIN_speculate), LONG(2), STRING("b"));
	EMIT(BUILTIN, (.index = TC_BUILTIN_discard), LONG(2));
	EMIT(BUILTIN, (.index = TC_BUILTIN_speculate), LONG(1), STRING("c"));
	for (int id = 2; id >= 0; id--)
		EMIT(BUILTIN, (.index = TC_BUILTIN_commit), LONG(id));
	assert_string_equal(machine_run(m, handler, 0), "ac");
	assert_string_equal(machine_run(m, handler, 1), "ac");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_operators_agree_with_c),
		MACHINE_TEST(test_strings_compare_like_strcmp),
		MACHINE_TEST(test_strings_are_cut_and_may_be_their_own_operands),
		MACHINE_TEST(test_slots_start_empty_on_each_hit),
		MACHINE_TEST(test_recursion_stops_at_the_nesting_limit),
		MACHINE_TEST(test_a_function_can_decline),
		MACHINE_TEST(test_errors_unwind_to_a_catch_or_are_reported),
		MACHINE_TEST(test_abort_passes_a_catch_and_is_no_error),
		MACHINE_TEST(test_the_budget_is_exact_and_cannot_be_caught),
		MACHINE_TEST(test_a_handler_may_be_larger_than_a_jump_reaches),
		MACHINE_TEST(test_a_control_handler_runs_nowhere_else),
		MACHINE_TEST(test_output_is_lost_whole_except_on_the_control_lane),
		MACHINE_TEST(test_memory_is_dumped_at_the_hit),
		MACHINE_TEST(test_speculation_is_printed_on_commit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
