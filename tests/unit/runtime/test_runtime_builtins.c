// SPDX-License-Identifier: GPL-2.0-or-later
/* The formatter, regular expressions and the core built-ins, mostly against the C library. */
#include <math.h>
#include <regex.h>
#include <time.h>
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/builtins/core.h"
#include "runtime/builtins/regex.h"
#include "runtime/exec/run.h"
#include "runtime/load/program.h"
#include "translator/regex/regex.h"

/* As strings are in a handler: aligned, and with room for whole words. */
#define TEXT(literal) ((struct { _Alignas(8) char text[64]; }){ literal }.text)

static char result[512] __attribute__((aligned(8)));

#define assert_gives(expected, name, ...)                  \
	do {                                               \
		tc_builtin_##name(c, result, __VA_ARGS__); \
		assert_string_equal(result, expected);     \
	} while (0)

static struct tc_context *context_of(void **state)
{
	struct machine *m = *state;

	machine_load(m);
	return tc_program_context(m->program, 0);
}

static bool take_failure(struct tc_context *context)
{
	return xchg(&tc_lane_of(context)->failure, TC_FAILURE_NONE);
}

/* Where SystemTap does not follow C, its own answers are checked, by tests/cli/test_language.py. */
static void test_numbers_are_formatted_as_in_c(void **state)
{
	static const s64 values[] = { 0, 1, -1, 255, S64_MAX, S64_MIN };
	static const char *const amounts[] = { "", "1", "7", "25", ".1", ".5", "9.4" };
	char format[32], expected[64];

	for (u32 n = 0; n < 32 * ARRAY_SIZE(amounts) * ARRAY_SIZE(values); n++) {
		union tc_value value = { .number = values[n / 32 / ARRAY_SIZE(amounts)] };

		for (const char *letter = "diuoxX"; *letter; letter++) {
			snprintf(format, sizeof(format), "%%%.*s%.*s%.*s%.*s%.*s%sll%c", n & 16,
				 "0", n & 1, "-", n & 2, "+", n & 4, " ", n & 8, "#",
				 amounts[n / 32 % ARRAY_SIZE(amounts)], *letter);
			if ((n & 8 && !value.number) ||
			    (strchr(format, '.') && (n & 16 || (n & 8 && *letter == 'o'))))
				continue;
			snprintf(expected, sizeof(expected), format, value.number);
			assert_int_equal(tc_format(result, sizeof(result), format, &value),
					 strlen(expected));
			assert_string_equal(result, expected);
		}
	}
}

static void test_the_other_conversions_follow_the_manual(void **state)
{
	static const struct {
		const char *format, *expected;
		union tc_value values[3];
	} cases[] = {
		{ "%p %p", "0x1234abcd 0x0", { { 0x1234abcd }, { 0 } } },
		{ "%#c %#c %#c", "\\000 \\t *", { { 0 }, { 9 }, { 42 } } },
		{ "%1b%2b%c%%", "HeLo%", { { 72 }, { 0x4c65 }, { 'o' } } },
		{ "%-*.*s|", "ab   |", { { 5 }, { 2 }, { .string = "abc" } } },
		{ "%4s%-3c|", "  abx  |", { { .string = "ab" }, { 'x' } } },
	};
	char types[TC_MAX_OPERANDS + 1];
	const char *why;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		tc_format(result, sizeof(result), cases[i].format, cases[i].values);
		assert_string_equal(result, cases[i].expected);
	}
	assert_int_equal(tc_format(result, 3, "%b", cases[2].values), 8);
	assert_int_equal(tc_format_types("%*.*s%%%ld", types, &why), 4);
	assert_string_equal(types, "llsl");
	for (const char *const *bad = (const char *[]){ "%", "%f", "%.2000m", NULL }; *bad; bad++)
		assert_int_equal(tc_format_types(*bad, types, &why), -EINVAL);
}

static void test_strings(void **state)
{
	struct tc_context *c = context_of(state);

	assert_gives("cd", substr, "abcd", 2, S64_MAX);
	assert_gives("", substr, "abcd", -1, 2);
	assert_gives("x--y--", str_replace, "xabyab", "ab", "--");
	assert_gives("abc", str_replace, "abc", "", "-");
	assert_int_equal(tc_builtin_strpos(c, "abcd", "cd"), 2);
	assert_int_equal(tc_builtin_strpos(c, "abcd", "x"), -1);
	assert_int_equal(tc_builtin_strtol(c, "-12x", 10), -12);
	assert_int_equal(tc_builtin_strtol(c, "0xFFffffffffffffff", 16), -1);
	assert_int_equal(tc_builtin_strtol(c, "1012", 2), 5);
	assert_int_equal(tc_builtin_stringat(c, "ab", 1), 'b');
	assert_false(take_failure(c));
	tc_builtin_stringat(c, "ab", 2);
	assert_true(take_failure(c));

	assert_gives("a", tokenize, TEXT(",a,,b c"), ",");
	assert_gives("b", tokenize, "", ", ");
	assert_gives("c", tokenize, "", ",");
	assert_gives("", tokenize, "", ",");
}

static void test_quoting(void **state)
{
	static const u16 utf16[] = u"a\u00e9\u20ac\U0001f600";
	static const u32 utf32[] = U"a\u00e9\u20ac\U0001f600";
	struct tc_context *c = context_of(state);

	assert_gives("a\\n\\\"\\\\\\377", text_strn, "a\n\"\\\xff", 0, 0);
	assert_gives("\"abcdefgh\"", text_strn, "abcdefgh", 10, 1);
	assert_gives("\"abcd\"...", text_strn, "abcd\nefgh", 10, 1);
	assert_gives("\"a\\0b\"", quote_user, (long)"a\0b", 3, 0);
	assert_gives(u8"a\u00e9\u20ac\U0001f600", read_user_utf, (long)utf16, 2);
	assert_gives(u8"a\u00e9\u20ac\U0001f600", read_user_utf, (long)utf32, 4);
	assert_false(take_failure(c));
	tc_builtin_quote_user(c, result, 8, S64_MAX, 0);
	assert_true(take_failure(c));
}

static void test_ctime_agrees_with_gmtime(void **state)
{
	struct tc_context *c = context_of(state);
	char expected[32];

	for (time_t time = INT32_MIN; time <= INT32_MAX; time += 65537) {
		strftime(expected, sizeof(expected), "%a %b %e %T %Y", gmtime(&time));
		assert_gives(expected, ctime, time);
	}
	assert_false(take_failure(c));
	tc_builtin_ctime(c, result, 1LL << 31);
	assert_true(take_failure(c));
}

union number {
	s64 bits;
	double value;
};

static union number random_double(void)
{
	static const double special[] = {
		0, 1, 0.5, 2.5, 3, INFINITY, NAN, 0x1p-1074, 0x1p63, 1e308
	};
	union number n = { .bits = (s64)((u64)mrand48() << 32 ^ (u32)mrand48()) };

	switch (lrand48() % 5) {
	case 0:
		n.value = copysign(special[lrand48() % ARRAY_SIZE(special)], n.value);
		break;
	case 1:
		n.bits &= ~(0x7feLL << 52);
		break;
	case 2:
	case 3:
		n.value = ldexp((double)(n.bits >> lrand48() % 64), -(int)(lrand48() % 64));
		break;
	default:
		break;
	}
	return n;
}

static void assert_same(s64 bits, double expected)
{
	union number got = { .bits = bits }, wanted = { .value = expected };

	if (isnan(expected))
		assert_true(isnan(got.value));
	else
		assert_int_equal(got.bits, wanted.bits);
}

static void test_floats_agree_with_the_hardware(void **state)
{
	struct tc_context *c = context_of(state);
	double (*const roundings[])(double) = { rint, trunc, floor, ceil, round };

	srand48(1);
	for (int i = 0; i < 100000; i++) {
		union number a = random_double(), b = random_double();
		union {
			float value;
			u32 bits;
		} single = { (float)a.value };

		assert_same(tc_builtin_fp_add(c, a.bits, b.bits), a.value + b.value);
		assert_same(tc_builtin_fp_sub(c, a.bits, b.bits), a.value - b.value);
		assert_same(tc_builtin_fp_mul(c, a.bits, b.bits), a.value * b.value);
		assert_same(tc_builtin_fp_div(c, a.bits, b.bits), a.value / b.value);
		assert_same(tc_builtin_fp_sqrt(c, a.bits), sqrt(a.value));
		assert_same(tc_builtin_fp_rem(c, a.bits, b.bits),
			    (double)remainderl(a.value, b.value));
		assert_same(tc_builtin_long_to_fp(c, a.bits), (double)a.bits);
		assert_same(tc_builtin_fp32_to_fp(c, single.bits), single.value);
		assert_true(isnan(a.value) || tc_builtin_fp_to_fp32(c, a.bits) == single.bits);
		assert_int_equal(tc_builtin_fp_eq(c, a.bits, b.bits), a.value == b.value);
		assert_int_equal(tc_builtin_fp_le(c, a.bits, b.bits), a.value <= b.value);
		assert_int_equal(tc_builtin_fp_lt(c, a.bits, b.bits), a.value < b.value);
		if (fabs(a.value) < 0x1p63)
			assert_int_equal(tc_builtin_fp_to_long(c, a.bits, i % 5),
					 (s64)roundings[i % 5](a.value));
	}
}

static void test_decimal_text_agrees_with_the_c_library(void **state)
{
	struct tc_context *c = context_of(state);
	char text[512];

	srand48(2);
	for (int i = 0; i < 5000; i++) {
		union number a = random_double();

		if (isnan(a.value))
			continue;
		snprintf(text, sizeof(text), "%.*f", i % 65, a.value);
		assert_gives(text, fp_to_string, a.bits, i % 65);
		snprintf(text, sizeof(text), "%.*g", i % 19 + 1, a.value);
		assert_same(tc_builtin_string_to_fp(c, text), strtod(text, NULL));
	}
	assert_same(tc_builtin_string_to_fp(c, "1e999"), INFINITY);
	assert_same(tc_builtin_string_to_fp(c, "9999999999999999999e-999"), 0);
	assert_false(take_failure(c));
	tc_builtin_string_to_fp(c, "1.5x");
	assert_true(take_failure(c));
}

static void write_pattern(struct buffer *to, int depth)
{
	static const char *const atoms[] = { "a",    "b",    "c",	    ".",
					     "[ab]", "[^a]", "[[:alpha:]]", "\\." };
	static const char *const repeats[] = { "", "", "", "*", "+", "?", "{2}", "{1,2}", "{0,}" };

	for (long pieces = 1 + lrand48() % 3; pieces--;) {
		if (depth && lrand48() % 3 == 0) {
			buffer_add_text(to, "(");
			write_pattern(to, depth - 1);
			buffer_add_text(to, ")");
		} else {
			buffer_add_text(to, atoms[lrand48() % ARRAY_SIZE(atoms)]);
		}
		buffer_add_text(to, repeats[lrand48() % ARRAY_SIZE(repeats)]);
		if (pieces && lrand48() % 4 == 0)
			buffer_add_text(to, "|");
	}
}

/* So that the program keeps the subject of a match. */
static struct tc_context *context_for_groups(void **state)
{
	struct machine *m = *state;

	HANDLER();
	EMIT(BUILTIN, (.index = TC_BUILTIN_matched), LONG(0));
	return context_of(state);
}

static bool matches(struct tc_context *c, int regex, const char *subject)
{
	return tc_match(tc_lane_of(c), &c->program->image.regexes[regex], subject);
}

static void test_matches_agree_with_regexec(void **state)
{
	struct machine *m = *state;
	regex_t references[300];
	int numbers[ARRAY_SIZE(references)];
	struct tc_context *c;

	srand48(3);
	for (size_t i = 0; i < ARRAY_SIZE(references); i++) {
		struct buffer pattern = {};

		buffer_add_text(&pattern, i % 5 ? "" : "^");
		write_pattern(&pattern, 2);
		buffer_add_text(&pattern, i % 7 ? "" : "$");
		assert_int_equal(regcomp(&references[i], pattern.data, REG_EXTENDED), 0);
		numbers[i] = regex_compile(m->builder, pattern.data, NULL);
		assert_true(numbers[i] >= 0);
		buffer_release(&pattern);
	}
	c = context_for_groups(state);
	for (size_t i = 0; i < ARRAY_SIZE(references); i++) {
		for (int length = 0; length < 12; length++) {
			char *subject = TEXT("");
			regmatch_t span;
			bool expected;

			for (int at = 0; at < length; at++)
				subject[at] = "aabbc."[lrand48() % 6];
			tc_start_budget(tc_lane_of(c), 0);
			expected = !regexec(&references[i], subject, 1, &span, 0);
			assert_int_equal(matches(c, numbers[i], subject), expected);
			if (!expected)
				continue;
			subject[span.rm_eo] = 0;
			assert_gives(subject + span.rm_so, matched, 0);
			assert_int_equal(tc_builtin_ngroups(c), references[i].re_nsub + 1);
		}
		regfree(&references[i]);
	}
}

static void test_groups(void **state)
{
	struct machine *m = *state;
	int pair = regex_compile(m->builder, "([a-z]+)=(([0-9])+|(none))", NULL);
	int explosive = regex_compile(m->builder, "(a*)*(a|aa)+b", NULL);
	struct tc_context *c = context_for_groups(state);

	assert_true(matches(c, pair, TEXT("1 key=427;")));
	assert_gives("key", matched, 1);
	assert_gives("427", matched, 2);
	assert_gives("7", matched, 3);
	assert_gives("", matched, 4);
	assert_false(take_failure(c));
	tc_builtin_matched(c, result, 5);
	assert_true(take_failure(c));

	memset(result, 'a', sizeof(result) - 1);
	assert_false(matches(c, explosive, result));
	tc_builtin_ngroups(c);
	assert_true(take_failure(c));
}

static void test_bad_patterns_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "a(b", "missing ')', at character 4" },
		{ "a)b", "unmatched ')', at character 2" },
		{ "[a", "missing ']'" },
		{ "[a-", "missing ']'" },
		{ "[z-a]", "a range ends before it begins" },
		{ "[[:word:]]", "unknown character class" },
		{ "*a", "nothing to repeat" },
		{ "a{2,1}", "malformed interval" },
		{ "(a)\\1", "back-references" },
		{ "a\\", "nothing follows" },
		{ "((a{200}){200}|b){200}", "too large" },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(regex_compile(NULL, cases[i][0], &error), -EINVAL);
		assert_non_null(strstr(error.message, cases[i][1]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MACHINE_TEST(test_numbers_are_formatted_as_in_c),
		MACHINE_TEST(test_the_other_conversions_follow_the_manual),
		MACHINE_TEST(test_strings),
		MACHINE_TEST(test_quoting),
		MACHINE_TEST(test_ctime_agrees_with_gmtime),
		MACHINE_TEST(test_floats_agree_with_the_hardware),
		MACHINE_TEST(test_decimal_text_agrees_with_the_c_library),
		MACHINE_TEST(test_matches_agree_with_regexec),
		MACHINE_TEST(test_groups),
		MACHINE_TEST(test_bad_patterns_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
