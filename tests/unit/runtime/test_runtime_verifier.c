// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whatever the verifier accepts must end, stay within its memory and leave no lock held. The
 * sanitizers watch the memory. MUTATIONS and SEED in the environment make a longer or another run.
 */
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/globals/array.h"
#include "runtime/globals/stack_merge.h"
#include "runtime/load/program.h"
#include "runtime/stack/stack.h"
#include "translator/regex/regex.h"

#define STACK_GLOBAL 0

static u32 write_recursive_function(struct machine *m)
{
	u32 function = machine_function(m, "lsk", 's', 0), x = SLOT(LONG), deeper = LABEL();
	u32 n = tc_build_parameter(m->builder, 0), s = tc_build_parameter(m->builder, 1);
	u32 k = tc_build_parameter(m->builder, 2), declined = LABEL();

	EMIT(JUMP_IF, (.mode = TC_GT, .target = deeper), n, LONG(0));
	EMIT(DECLINE, ());
	PLACE(deeper);
	EMIT(BINARY, (.mode = TC_SUBTRACT, .result = x), n, LONG(1));
	EMIT(CONCAT, (.result = s), s, s);
	EMIT(CALL, (.index = function, .result = s, .target = declined), x, s, k);
	PLACE(declined);
	EMIT(RETURN, (), s);
	return function;
}

/* Uses every operation, and runs to its end. */
static u32 write_seed(struct machine *m)
{
	u32 stack = GLOBAL("", .type = 'k'), text = GLOBAL("", .type = 's', .initial = STRING("t"));
	u32 names = GLOBAL("ls", .type = 's', .size = 3, .flags = TC_GLOBAL_WRAPS);
	u32 stacks = GLOBAL("l", .type = 'k'), counts = GLOBAL("k", .type = 'l');
	u32 spread = GLOBAL("sk", .type = 'a', .flags = TC_GLOBAL_VARIANCE,
			    .histogram = TC_HISTOGRAM_LINEAR, .high = 10, .step = 2);
	u32 sizes = GLOBAL("", .type = 'a', .histogram = TC_HISTOGRAM_LOG);
	u32 function = write_recursive_function(m), handler = HANDLER(), caught = LABEL();
	u32 i = SLOT(LONG), x = SLOT(LONG), s = SLOT(STRING), t = SLOT(STRING), k = SLOT(STACK);

	EMIT(GET, (.index = stack, .result = k));
	EMIT_FOR(i, 4)
	{
		EMIT(CALL, (.index = function, .result = s), LONG(4), STRING("ab c"), k);
		EMIT(UNARY, (.mode = TC_NEGATE, .result = x), i);
		EMIT(SET, (.index = names), x, s, s);
		EMIT(SET, (.index = stacks), i, k);
		EMIT(INCREASE, (.index = counts, .result = x), k, i);
		EMIT(SAMPLE, (.index = spread), s, k, x);
		EMIT(SAMPLE, (.index = sizes), x);
	}
	EMIT(EXTRACT, (.index = spread, .mode = TC_EXTRACT_VARIANCE, .result = x), s, k);
	EMIT(BUCKET, (.index = spread, .result = x), s, k, LONG(1));
	EMIT(PRINT_HISTOGRAM, (.index = sizes, .result = t));
	EMIT(PRINT_HISTOGRAM, (.index = spread), s, k);
	EMIT_LISTING((names, TC_COLUMN_VALUE, "%d %s", { TC_COLUMN_KEY(0), TC_COLUMN_VALUE }),
		     TC_ANY, s, LONG(2));
	EMIT_LISTING((spread, TC_UNSORTED, "%s", { TC_COLUMN_KEY(0) }), TC_ANY, TC_ANY);
	EMIT(HAS, (.index = names, .result = x), TC_ANY, s);
	EMIT(DELETE, (.index = spread), s, TC_ANY);
	EMIT(MATCH, (.index = regex_compile(m->builder, "^(a[b-d]|x)+ (.*)$", NULL), .result = x),
	     s);
	EMIT(BUILTIN, (.index = TC_BUILTIN_matched, .result = t), LONG(2));
	EMIT(BUILTIN, (.index = TC_BUILTIN_tokenize, .result = t), t, STRING(" "));
	EMIT(BUILTIN, (.index = TC_BUILTIN_text_strn, .result = t), s, LONG(1LL << 40), x);
	EMIT(BUILTIN, (.index = TC_BUILTIN_fp_add, .result = x), LONG(S64_MIN), x);
	EMIT(BUILTIN, (.index = TC_BUILTIN_speculate), x, t);
	EMIT(COMPARE, (.mode = TC_LT, .result = x), k, TC_OPERAND(TC_EMPTY_STACK, 0));
	EMIT(BINARY, (.mode = TC_DIVIDE, .result = x, .on_error = caught), i, x);
	PLACE(caught);
	EMIT(CAUGHT, (.result = t));
	EMIT(SET, (.index = text), t);
	EMIT(PRINT, (.index = tc_build_format(m->builder, "%*.2x%s", "lls"), .result = t), i, x, s);
	PRINT("%s %s the end", k, t);
	return handler;
}

static u32 pick(u32 count)
{
	return lrand48() % count;
}

/* Mostly to values that are nearly valid, since the others are all refused at once. */
static void mutate(struct buffer *bytes, const struct tc_image *image)
{
	struct tc_insn *insn =
		(struct tc_insn *)&image->insns[pick(image->counts[TC_SECTION_INSNS])];
	u32 *operand = (u32 *)&image->operands[pick(image->counts[TC_SECTION_OPERANDS])];
	u8 *byte = (u8 *)&bytes->data[pick(bytes->size)];

	switch (pick(12)) {
	case 0:
		insn->op = pick(TC_OP_COUNT + 1);
		break;
	case 1:
		insn->mode = pick(18) | pick(2) * TC_DESCENDING;
		break;
	case 2:
		insn->index = insn->op == TC_OP_BUILTIN ? pick(TC_BUILTIN_LIMIT) : pick(8);
		break;
	case 3:
		insn->result = pick(4) ? TC_OPERAND(pick(5), pick(4)) : TC_NONE;
		break;
	case 4:
		*(pick(2) ? &insn->target : &insn->on_error) = pick(50);
		break;
	case 5:
	case 6:
		*insn = image->insns[pick(image->counts[TC_SECTION_INSNS])];
		break;
	case 7:
		*operand = TC_OPERAND(pick(2) ? TC_OPERAND_KIND(*operand) : pick(9), pick(6));
		break;
	case 8:
		*byte ^= 1 << pick(8);
		break;
	case 9:
		*byte = "lskav%*\0\xff"[pick(9)];
		break;
	default:
		*byte += pick(2) ? 1 : -1;
	}
}

/* The stack is the only one there is, so using any other as one is a fault. */
static void run_everything(struct machine *m, struct tc_stack *stack)
{
	static const u32 lanes[] = { 0, MACHINE_REPORT_LANE, MACHINE_CONTROL_LANE };
	struct tc_variable *holder = &m->program->variables[STACK_GLOBAL];

	if (holder->global->type == 'k' && !holder->key_count)
		tc_stack_assign(&holder->value.stack, stack);
	for (u32 handler = 0; handler < m->program->image.counts[TC_SECTION_FUNCTIONS]; handler++) {
		for (u32 i = 0; tc_program_handler(m->program, handler) && i < ARRAY_SIZE(lanes);
		     i++) {
			u32 lane = lanes[i];

			machine_run(m, handler, lane);
			assert_false(tc_user_host_holds_a_lock(&m->host));
			assert_int_equal(m->program->lanes[lane]->failure, TC_FAILURE_NONE);
		}
	}
	while (tc_program_merge_resolved_stacks(tc_program_context(m->program, 0)) == -EAGAIN)
		;
}

static long setting(const char *name, long otherwise)
{
	const char *value = getenv(name);

	return value ? strtol(value, NULL, 0) : otherwise;
}

static void test_mutants_are_refused_or_harmless(void **state)
{
	struct machine *m = *state;
	u32 handler = write_seed(m);
	long mutations = setting("MUTATIONS", 10000), accepted = 0;
	struct tc_stack stack = {};
	struct tc_image image;
	char why[256];
	void *seed;

	m->limits = (struct tc_limits){
		.memory_max = 128 << 10,
		.max_action = 50,
		.max_string_length = 43,
		.max_nesting = 5,
	};
	assert_non_null(strstr(machine_run(m, handler, 0), "the end"));
	assert_int_equal(tc_image_open(m->image.data, m->image.size, &image), 0);
	seed = xmemdup(m->image.data, m->image.size);

	srand48(setting("SEED", 1));
	for (long i = 0; i < mutations; i++) {
		memcpy(m->image.data, seed, m->image.size);
		for (u32 count = 1 + pick(3); count--;)
			mutate(&m->image, &image);
		*why = 0;
		if (machine_try_load(m, why, sizeof(why))) {
			assert_true(*why);
			continue;
		}
		accepted++;
		run_everything(m, &stack);
	}
	assert_in_range(accepted, mutations / 10, mutations * 9 / 10);
	free(seed);
}

static void assert_refused(struct machine *m, const char *expected)
{
	char why[256];

	assert_int_not_equal(machine_try_load(m, why, sizeof(why)), 0);
	assert_string_equal(why, expected);
}

static void test_a_stack_cannot_be_made_of_a_number(void **state)
{
	struct machine *m = *state;

	HANDLER();
	EMIT(MOVE, (.result = SLOT(STACK)), LONG(4096));
	assert_refused(m, "function 0, instruction 0 (op 0): its result has the wrong type");
}

static void test_a_catch_cannot_make_a_loop(void **state)
{
	struct machine *m = *state;
	u32 top;

	HANDLER();
	PLACE(top = LABEL());
	EMIT(BINARY, (.mode = TC_DIVIDE, .result = SLOT(LONG), .on_error = top), LONG(1), LONG(0));
	assert_refused(m, "function 0, instruction 0 (op 2): its catch does not lie ahead");
}

static void test_a_short_image_and_wild_limits_are_refused(void **state)
{
	struct machine *m = *state;

	write_seed(m);
	m->limits.max_string_length = 8;
	assert_refused(m, "MAXSTRINGLEN must be from 16 to 65535");
	m->limits = (struct tc_limits){ .max_string_length = 65535, .max_nesting = 65535 };
	assert_refused(m, "the script is too large, or MAXNESTING or MAXSTRINGLEN is");
	m->limits = (struct tc_limits){};
	while (--m->image.size)
		assert_refused(m, "the image is damaged, or not of version 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_mutants_are_refused_or_harmless),
		MACHINE_TEST(test_a_stack_cannot_be_made_of_a_number),
		MACHINE_TEST(test_a_catch_cannot_make_a_loop),
		MACHINE_TEST(test_a_short_image_and_wild_limits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
