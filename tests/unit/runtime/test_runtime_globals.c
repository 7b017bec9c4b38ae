// SPDX-License-Identifier: GPL-2.0-or-later
/* Arrays, aggregates and histograms, the pool under them, and stacks as keys. */
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/globals/array.h"
#include "runtime/globals/stack_merge.h"
#include "runtime/load/program.h"
#include "runtime/stack/stack.h"

#define KEY_AND_VALUE .columns = { TC_COLUMN_KEY(0), TC_COLUMN_VALUE }

static void test_scalars_have_initial_values_and_can_be_deleted(void **state)
{
	struct machine *m = *state;
	u32 n = GLOBAL("", .type = 'l', .initial = LONG(-4));
	u32 text = GLOBAL("", .type = 's', .initial = STRING("hello"));
	u32 handler = HANDLER(), x = SLOT(LONG), s = SLOT(STRING);

	EMIT(INCREASE, (.index = n, .result = x), LONG(1));
	EMIT(GET, (.index = text, .result = s));
	PRINT("%d <%s>", x, s);
	EMIT(DELETE, (.index = n));
	EMIT(DELETE, (.index = text));
	assert_string_equal(machine_run(m, handler, 0), "-3 <hello>");
	assert_string_equal(machine_run(m, handler, 0), "1 <>");
}

static void test_slices_select_by_any_key(void **state)
{
	struct machine *m = *state;
	u32 a = GLOBAL("sl", .type = 's'), handler = HANDLER(), x = SLOT(LONG), s = SLOT(STRING);
	u32 long_key = STRING("longer than a word");

	EMIT(SET, (.index = a), long_key, LONG(1), STRING("replaced"));
	EMIT(SET, (.index = a), STRING(""), LONG(2), STRING("b"));
	EMIT(SET, (.index = a), long_key, LONG(2), STRING(""));
	EMIT(SET, (.index = a), long_key, LONG(1), STRING("a"));
	EMIT(GET, (.index = a, .result = s), long_key, LONG(3));
	EMIT(HAS, (.index = a, .result = x), TC_ANY, LONG(3));
	PRINT("<%s> %d ", s, x);
	EMIT(HAS, (.index = a, .result = x), long_key, LONG(2));
	PRINT("%d ", x);
	EMIT_LISTING((a, TC_UNSORTED, "%d=%s,", { TC_COLUMN_KEY(1), TC_COLUMN_VALUE }), long_key,
		     TC_ANY);
	EMIT(DELETE, (.index = a), TC_ANY, LONG(2));
	EMIT_LISTING((a, TC_UNSORTED, " %s=%s", KEY_AND_VALUE), TC_ANY, TC_ANY);
	EMIT(DELETE, (.index = a));
	EMIT_LISTING((a, TC_UNSORTED, " %s=%s", KEY_AND_VALUE), TC_ANY, TC_ANY);
	assert_string_equal(machine_run(m, handler, 0), "<> 0 1 1=a,2=, longer than a word=a");
}

static void test_sorting_is_stable_with_any_limit(void **state)
{
	static const int limits[] = { 0, 1, 5, 32, 33, 300, 1000 };
	struct machine *m = *state;
	u32 a = GLOBAL("l", .type = 'l'), handler = HANDLER(), i = SLOT(LONG), x = SLOT(LONG);
	struct buffer expected = {};

	EMIT_FOR(i, 300)
	{
		EMIT(BINARY, (.mode = TC_MODULO, .result = x), i, LONG(17));
		EMIT(SET, (.index = a), i, x);
	}
	for (size_t n = 0; n < ARRAY_SIZE(limits); n++) {
		int left = limits[n];

		EMIT_LISTING((a, TC_COLUMN_VALUE | TC_DESCENDING, "%d=%d ", KEY_AND_VALUE), TC_ANY,
			     LONG(left));
		for (int value = 16; value >= 0; value--)
			for (int key = value; key < 300 && left; key += 17, left--)
				buffer_printf(&expected, "%d=%d ", key, value);
	}
	assert_string_equal(machine_run(m, handler, MACHINE_CONTROL_LANE), expected.data);
	buffer_release(&expected);
}

static void test_a_size_is_exact_across_lanes(void **state)
{
	struct machine *m = *state;
	u32 sized = GLOBAL("l", .type = 'a', .size = 3), key = GLOBAL("", .type = 'l');
	u32 wrapping = GLOBAL("l", .type = 'a', .size = 2, .flags = TC_GLOBAL_WRAPS);
	u32 handler = HANDLER(), x = SLOT(LONG);

	EMIT(INCREASE, (.index = key, .result = x), LONG(1));
	EMIT(SAMPLE, (.index = wrapping), x, x);
	EMIT_LISTING((wrapping, TC_UNSORTED, "%d", { TC_COLUMN_KEY(0) }), TC_ANY);
	EMIT(SAMPLE, (.index = sized), x, x);
	assert_string_equal(machine_run(m, handler, 0), "1");
	assert_string_equal(machine_run(m, handler, 1), "12");
	assert_string_equal(machine_run(m, handler, 2), "23");
	assert_string_equal(machine_run(m, handler, 3),
			    "34[error: array 'g' is full: its size limit is 3]");
}

static void test_removing_during_foreach_fails(void **state)
{
	struct machine *m = *state;
	u32 a = GLOBAL("l", .type = 'l'), handler = HANDLER(), end = LABEL();
	u32 iterator = tc_build_slot(m->builder, TC_ITERATOR);

	EMIT(SET, (.index = a), LONG(1), LONG(1));
	EMIT(FOREACH_START, (.index = a, .mode = TC_COLUMN_VALUE, .result = iterator), TC_ANY);
	EMIT(DELETE, (.index = a));
	EMIT(FOREACH_NEXT, (.index = a, .target = end), iterator);
	PLACE(end);
	assert_string_equal(machine_run(m, handler, MACHINE_CONTROL_LANE),
			    "[error: array 'g' was changed during foreach]");
}

/* Returns a handler that adds a thousand new keys to the array. */
static u32 write_filler(struct machine *m, u32 array)
{
	u32 key = GLOBAL("", .type = 'l'), handler = HANDLER(), i = SLOT(LONG), x = SLOT(LONG);

	EMIT_FOR(i, 1000)
	{
		EMIT(INCREASE, (.index = key, .result = x), LONG(1));
		EMIT(INCREASE, (.index = array), x, x);
	}
	return handler;
}

static void test_arrays_grow_and_the_default_budget_follows(void **state)
{
	struct machine *m = *state;
	u32 a = GLOBAL("l", .type = 'l'), fill = write_filler(m, a), list = HANDLER();
	u32 endless, top;
	struct tc_lane *lane;

	EMIT_LISTING((a, TC_COLUMN_KEY(0) | TC_DESCENDING, ".", {}), TC_ANY);
	endless = HANDLER(), top = LABEL();
	PLACE(top);
	EMIT_LISTING((a, TC_COLUMN_VALUE, "", {}), TC_ANY, LONG(1));
	EMIT(JUMP, (.target = top));

	machine_load(m);
	for (int hit = 0; hit < 50; hit++)
		assert_string_equal(machine_run(m, fill, hit % 4), "");
	lane = m->program->lanes[0];
	for (s64 key = 0; key <= 50001; key++) {
		lane->values[0].number = key;
		assert_int_equal(tc_array_get(lane, &m->program->variables[a]), key % 50001);
	}
	assert_int_equal(strlen(machine_run(m, list, MACHINE_CONTROL_LANE)), 50000);
	assert_non_null(strstr(machine_run(m, endless, 0), "too much work with interrupts off"));
}

static void collect_garbage(struct machine *m)
{
	while (tc_pool_collect(tc_program_context(m->program, 0)))
		;
}

static void test_a_dry_pool_is_a_counted_error(void **state)
{
	struct machine *m = *state;
	u32 a = GLOBAL("l", .type = 'l'), fill = write_filler(m, a), list = HANDLER();
	struct tc_pool *pool;
	u32 held;

	m->limits.memory_max = 300000;
	EMIT_LISTING((a, TC_COLUMN_VALUE, ".", {}), TC_ANY);
	EMIT(DELETE, (.index = a));
	machine_load(m);
	pool = tc_program_context(m->program, 0)->pool;

	for (int hit = 0; hit < 10 && !*machine_run(m, fill, 0); hit++)
		;
	assert_non_null(
		strstr(m->output.data, "[error: out of memory: the trace's limit (MemoryMax)"));
	assert_true(tc_pool_failures(pool) > 0);
	assert_true(tc_pool_is_full(pool));
	assert_in_range(tc_pool_size(pool), 290000, 300000);

	/* The report can still be sorted, and what one lane frees another can use. */
	held = m->program->variables[a].table.count;
	assert_in_range(held, 3000, 300000 / 56);
	assert_int_equal(strlen(machine_run(m, list, MACHINE_CONTROL_LANE)), held);
	assert_in_range(tc_pool_size(pool), 290000, 300000);
	assert_string_equal(machine_run(m, fill, 1), "");
	collect_garbage(m);
	assert_false(tc_pool_is_full(pool));
	for (int hit = 1; hit < 3; hit++)
		assert_string_equal(machine_run(m, fill, 1), "");
}

static void test_pool_blocks_of_every_size_are_apart(void **state)
{
	struct machine *m = *state;
	struct tc_context *context;
	u8 *blocks[100];
	u32 sizes[100], count = 0;

	machine_load(m);
	context = tc_program_context(m->program, MACHINE_CONTROL_LANE);
	assert_int_equal(tc_pool_size(context->pool), 0);
	for (u32 size = TC_POOL_MAX_ALLOC; size; size = size * 7 / 8, count++) {
		sizes[count] = size;
		blocks[count] = memset(tc_pool_alloc(context, size), (int)count, size);
	}
	while (count--) {
		assert_int_equal(blocks[count][0], count);
		assert_int_equal(blocks[count][sizes[count] - 1], count);
		tc_pool_free(context, blocks[count], sizes[count]);
	}
	assert_null(tc_pool_alloc(context, TC_POOL_MAX_ALLOC + 1));
}

/* The variances are those of stap(1)'s examples. */
static void test_extractors(void **state)
{
	struct machine *m = *state;
	u32 plain = GLOBAL("", .type = 'a', .flags = TC_GLOBAL_VARIANCE);
	u32 shifted = GLOBAL("s", .type = 'a', .flags = TC_GLOBAL_VARIANCE, .variance_shift = 1);
	u32 handler = HANDLER(), x = SLOT(LONG);

	for (int value = 1; value <= 5; value++) {
		EMIT(SAMPLE, (.index = plain), LONG(value));
		EMIT(SAMPLE, (.index = shifted), STRING("k"), LONG(value));
	}
	EMIT(EXTRACT, (.index = shifted, .mode = TC_EXTRACT_VARIANCE, .result = x), STRING("k"));
	PRINT("%d;", x);
	for (int round = 0; round < 2; round++) {
		for (int which = 0; which < TC_EXTRACTORS; which++) {
			EMIT(EXTRACT, (.index = plain, .mode = which, .result = x));
			PRINT(" %d", x);
		}
		EMIT(DELETE, (.index = plain));
	}
	assert_string_equal(machine_run(m, handler, 0),
			    "2; 5 15 1 5 3 12 0 0[error: @min of the empty aggregate 'g']");
}

static const char *chart(struct machine *m, u32 aggregate, const s64 (*samples)[2], size_t count)
{
	u32 handler = HANDLER(), i = SLOT(LONG);

	for (size_t n = 0; n < count; n++) {
		EMIT_FOR(i, samples[n][1])
		{
			EMIT(SAMPLE, (.index = aggregate), LONG(samples[n][0]));
		}
	}
	EMIT(PRINT_HISTOGRAM, (.index = aggregate));
	return machine_run(m, handler, MACHINE_CONTROL_LANE);
}

/* The data and the rows are those of the language reference's example. */
static void test_a_linear_histogram_elides_empty_buckets(void **state)
{
	static const s64 samples[][2] = { { 199, 1650 }, { 200, 8 }, { 1400, 1 } };
	struct machine *m = *state;
	u32 a = GLOBAL("", .type = 'a', .histogram = TC_HISTOGRAM_LINEAR, .high = 10240,
		       .step = 200);

	assert_string_equal(chart(m, a, samples, ARRAY_SIZE(samples)),
			    "value |-------------------------------------------------- count\n"
			    "    0 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 1650\n"
			    "  200 |                                                      8\n"
			    "  400 |                                                      0\n"
			    "  600 |                                                      0\n"
			    "      ~\n"
			    " 1000 |                                                      0\n"
			    " 1200 |                                                      0\n"
			    " 1400 |                                                      1\n"
			    " 1600 |                                                      0\n"
			    " 1800 |                                                      0\n\n");
}

static void test_a_linear_histogram_has_buckets_beyond_its_range(void **state)
{
	static const s64 samples[][2] = { { S64_MIN, 1 }, { 1, 2 }, { 3, 3 }, { S64_MAX, 4 } };
	struct machine *m = *state;
	u32 a = GLOBAL("", .type = 'a', .histogram = TC_HISTOGRAM_LINEAR, .low = 1, .high = 3,
		       .step = 1);
	u32 index = HANDLER(), x = SLOT(LONG);

	for (int bucket = 0; bucket <= 5; bucket++) {
		EMIT(BUCKET, (.index = a, .result = x), LONG(bucket));
		PRINT("%d", x);
	}
	assert_string_equal(chart(m, a, samples, ARRAY_SIZE(samples)),
			    "value |-------------------------------------------------- count\n"
			    "   <1 |@                                                  1\n"
			    "    1 |@@                                                 2\n"
			    "    2 |                                                   0\n"
			    "    3 |@@@                                                3\n"
			    "   >3 |@@@@                                               4\n\n");
	assert_string_equal(machine_run(m, index, 0),
			    "12034[error: histogram index 5 is out of range: it has 5 buckets]");
}

static void test_a_log_histogram_starts_at_zero(void **state)
{
	static const s64 samples[][2] = { { 1, 9 }, { 3, 46 }, { 4, 40 } };
	struct machine *m = *state;
	u32 a = GLOBAL("", .type = 'a', .histogram = TC_HISTOGRAM_LOG);

	assert_string_equal(chart(m, a, samples, ARRAY_SIZE(samples)),
			    "value |-------------------------------------------------- count\n"
			    "    0 |                                                    0\n"
			    "    1 |@@@@@@@@@                                           9\n"
			    "    2 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@     46\n"
			    "    4 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@           40\n"
			    "    8 |                                                    0\n"
			    "   16 |                                                    0\n\n");
}

static struct tc_stack *new_stack(u16 depth)
{
	struct tc_stack *stack = xzalloc(sizeof(*stack) + depth * sizeof(struct tc_frame));

	stack->data.depth = depth;
	return stack;
}

static void test_resolved_stacks_merge(void **state)
{
	struct machine *m = *state;
	u32 given = GLOBAL("", .type = 'k'), clock = GLOBAL("", .type = 'l');
	u32 counter = GLOBAL("lk", .type = 'l', .flags = TC_GLOBAL_COUNTER);
	u32 latest = GLOBAL("k", .type = 'l');
	u32 samples = GLOBAL("sk", .type = 'a', .histogram = TC_HISTOGRAM_LOG);
	u32 add = HANDLER(), k = SLOT(STACK), x = SLOT(LONG), i = SLOT(LONG), list;
	struct tc_stack *stacks[] = { new_stack(1), new_stack(2), new_stack(3), new_stack(9) };
	static const int hits[][2] = { { 0, 0 }, { 3, 0 }, { 1, 1 }, { 0, 2 }, { 2, 1 } };

	EMIT(GET, (.index = given, .result = k));
	EMIT(INCREASE, (.index = clock, .result = x), LONG(1));
	EMIT(SET, (.index = latest), k, x);
	EMIT(SAMPLE, (.index = samples), STRING("some key"), k, x);
	EMIT_FOR(i, 300)
	{
		EMIT(INCREASE, (.index = counter), i, k, x);
	}
	list = HANDLER(), k = SLOT(STACK);
	EMIT(GET, (.index = given, .result = k));
	PRINT("%s:", k);
	EMIT_LISTING((latest, TC_UNSORTED, " latest %d", { TC_COLUMN_VALUE }), TC_ANY);
	EMIT_LISTING((counter, TC_UNSORTED, " counter %d", { TC_COLUMN_VALUE }), LONG(299), TC_ANY);
	EMIT_LISTING((samples, TC_UNSORTED, " samples %d %d",
		      { TC_COLUMN_EXTRACT(TC_EXTRACT_COUNT), TC_COLUMN_EXTRACT(TC_EXTRACT_SUM) }),
		     TC_ANY, TC_ANY);
	for (u32 global = 0; global <= samples; global++)
		EMIT(DELETE, (.index = global));

	machine_load(m);
	for (size_t n = 0; n < ARRAY_SIZE(hits); n++) {
		tc_stack_assign(&m->program->variables[given].value.stack, stacks[hits[n][0]]);
		assert_string_equal(machine_run(m, add, hits[n][1]), "");
	}
	/* The first two turn out to be the last; the third resolves to a stack of its own. */
	stacks[0]->resolved = stacks[1]->resolved = stacks[3];
	stacks[2]->resolved = new_stack(7);
	while (tc_program_merge_resolved_stacks(tc_program_context(m->program, 3)) == -EAGAIN)
		;
	for (int n = 0; n < 3; n++)
		assert_int_equal(atomic_read(&stacks[n]->references), 0);
	assert_int_equal(m->program->variables[counter].table.count, 600);

	/* A later hit finds the element under its new key. */
	assert_string_equal(machine_run(m, add, 1), "");
	assert_string_equal(machine_run(m, list, 0), "7: latest 4 latest 6 counter 10 counter 11 "
						     "samples 4 10 samples 2 11");
	collect_garbage(m);
	assert_int_equal(atomic_read(&stacks[3]->references), 0);
	assert_int_equal(atomic_read(&stacks[2]->resolved->references), 0);
	free(stacks[2]->resolved);
	for (size_t n = 0; n < ARRAY_SIZE(stacks); n++)
		free(stacks[n]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_scalars_have_initial_values_and_can_be_deleted),
		MACHINE_TEST(test_slices_select_by_any_key),
		MACHINE_TEST(test_sorting_is_stable_with_any_limit),
		MACHINE_TEST(test_a_size_is_exact_across_lanes),
		MACHINE_TEST(test_removing_during_foreach_fails),
		MACHINE_TEST(test_arrays_grow_and_the_default_budget_follows),
		MACHINE_TEST(test_a_dry_pool_is_a_counted_error),
		MACHINE_TEST(test_pool_blocks_of_every_size_are_apart),
		MACHINE_TEST(test_extractors),
		MACHINE_TEST(test_a_linear_histogram_elides_empty_buckets),
		MACHINE_TEST(test_a_linear_histogram_has_buckets_beyond_its_range),
		MACHINE_TEST(test_a_log_histogram_starts_at_zero),
		MACHINE_TEST(test_resolved_stacks_merge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
