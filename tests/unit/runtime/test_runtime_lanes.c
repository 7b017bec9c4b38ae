// SPDX-License-Identifier: GPL-2.0-or-later
/* Handlers that run side by side, a thread to a lane. */
#include <pthread.h>
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/globals/lock.h"

#define THREADS MACHINE_CPUS
#define HITS 20000

struct runner {
	pthread_t thread;
	struct machine *m;
	u32 lane, handler, rare_handler;
	u64 done, errors;
};

static void *run(void *data)
{
	struct runner *r = data;

	/* On a busy machine a holder can be descheduled for longer than a lock waits. */
	while (r->done < HITS) {
		r->done += machine_hit(r->m, r->handler, r->lane) == TC_RESULT_DONE;
		if (r->done % 100 == 0)
			r->errors += machine_hit(r->m, r->rare_handler, r->lane) == TC_RESULT_ERROR;
	}
	return NULL;
}

static void run_side_by_side(struct machine *m, u32 handler, u32 rare_handler)
{
	struct runner runners[THREADS];

	machine_load(m);
	for (u32 lane = 0; lane < THREADS; lane++) {
		runners[lane] = (struct runner){
			.m = m, .lane = lane, .handler = handler, .rare_handler = rare_handler
		};
		assert_int_equal(pthread_create(&runners[lane].thread, NULL, run, &runners[lane]),
				 0);
	}
	for (u32 lane = 0; lane < THREADS; lane++)
		pthread_join(runners[lane].thread, NULL);
	for (u32 lane = 0; lane < THREADS; lane++)
		assert_int_equal(runners[lane].errors, 0);
}

static void fail_unless_equal(struct machine *m, u32 a, u32 b)
{
	u32 equal = LABEL();

	EMIT(JUMP_IF, (.mode = TC_EQ, .target = equal), a, b);
	EMIT(BUILTIN, (.index = TC_BUILTIN_error), STRING("saw half a hit"));
	PLACE(equal);
}

static void test_handlers_look_atomic(void **state)
{
	struct machine *m = *state;
	u32 n = GLOBAL("", .type = 'l'), a = GLOBAL("s", .type = 'l');
	u32 bump = machine_function(m, "", 'v', 0), add, check, report, x, y;

	EMIT(INCREASE, (.index = a), STRING("key"), LONG(1));
	add = HANDLER(), x = SLOT(LONG);
	EMIT(GET, (.index = n, .result = x));
	EMIT(CALL, (.index = bump));
	EMIT(BINARY, (.mode = TC_ADD, .result = x), x, LONG(1));
	EMIT(SET, (.index = n), x);

	check = HANDLER(), x = SLOT(LONG), y = SLOT(LONG);
	EMIT(GET, (.index = n, .result = x));
	EMIT(GET, (.index = a, .result = y), STRING("key"));
	fail_unless_equal(m, x, y);

	report = HANDLER();
	EMIT_LISTING((a, TC_UNSORTED, "%d", { TC_COLUMN_VALUE }), TC_ANY);
	run_side_by_side(m, add, check);
	assert_int_equal(atoi(machine_run(m, report, 0)), THREADS * HITS);
}

static void test_no_sample_is_lost_while_aggregates_are_emptied(void **state)
{
	struct machine *m = *state;
	u32 n = GLOBAL("", .type = 'a'), a = GLOBAL("l", .type = 'a'),
	    total = GLOBAL("", .type = 'l');
	u32 add = HANDLER(), x = SLOT(LONG), y, sum, collect;

	EMIT(BUILTIN, (.index = TC_BUILTIN_randint, .result = x), LONG(50));
	EMIT(SAMPLE, (.index = a), x, LONG(1));
	EMIT(SAMPLE, (.index = n), LONG(1));

	collect = HANDLER(), x = SLOT(LONG), y = SLOT(LONG), sum = SLOT(LONG);
	EMIT_FOR(x, 50)
	{
		EMIT(EXTRACT, (.index = a, .mode = TC_EXTRACT_SUM, .result = y), x);
		EMIT(BINARY, (.mode = TC_ADD, .result = sum), sum, y);
	}
	EMIT(EXTRACT, (.index = n, .mode = TC_EXTRACT_COUNT, .result = y));
	fail_unless_equal(m, sum, y);
	EMIT(INCREASE, (.index = total), sum);
	EMIT(DELETE, (.index = a));
	EMIT(DELETE, (.index = n));

	run_side_by_side(m, add, collect);
	assert_string_equal(machine_run(m, collect, 0), "");
	assert_int_equal(m->program->variables[total].value.number, THREADS * HITS);
}

static void test_a_held_lock_skips_only_the_hits_that_need_it(void **state)
{
	struct machine *m = *state;
	u32 first = GLOBAL("", .type = 'l'), second = GLOBAL("", .type = 'l');
	u32 setting = GLOBAL("", .type = 'l'), handler = HANDLER(), x = SLOT(LONG), end = LABEL();
	struct tc_variable *variables;
	u32 begin;

	EMIT(GET, (.index = setting, .result = x));
	EMIT(JUMP_IF, (.mode = TC_EQ, .target = end), x, LONG(0));
	PRINT("ran");
	EMIT(INCREASE, (.index = first), x);
	EMIT(INCREASE, (.index = second), x);
	PLACE(end);
	begin = machine_function(m, "", 'v', TC_FUNCTION_HANDLER | TC_FUNCTION_CONTROL);
	EMIT(SET, (.index = setting), LONG(1));

	machine_load(m);
	variables = m->program->variables;
	variables[second].lock = variables[setting].lock = TC_SPIN_WRITER;
	assert_int_equal(machine_hit(m, handler, 0), TC_RESULT_DONE);
	assert_int_equal(variables[second].lock, TC_SPIN_WRITER);
	assert_int_equal(machine_hit(m, begin, MACHINE_CONTROL_LANE), TC_RESULT_DONE);
	assert_int_equal(machine_hit(m, handler, 0), TC_RESULT_LOCK_TIMEOUT);
	assert_int_equal(variables[first].lock, 0);

	variables[second].lock = 0;
	assert_string_equal(machine_run(m, handler, 0), "ran");
	assert_int_equal(variables[first].value.number, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_handlers_look_atomic),
		MACHINE_TEST(test_no_sample_is_lost_while_aggregates_are_emptied),
		MACHINE_TEST(test_a_held_lock_skips_only_the_hits_that_need_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
