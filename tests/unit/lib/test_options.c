// SPDX-License-Identifier: GPL-2.0-or-later
/* stap's command line, as stap(1) describes it, and the splitting of -c. */
#include <setjmp.h>

#include "ctl/cli/options.h"
#include "ctl/run/target.h"

#include <cmocka.h>

static struct attach_options options;
static struct error error;

/* The words are separated by spaces. */
static int parse(const char *line)
{
	char *words[64] = { "stap" }, *rest;
	int count = 1;

	attach_options_release(&options);
	options = (struct attach_options){};
	for (rest = arena_strdup(&options.arena, line); rest && *rest;)
		words[count++] = strsep(&rest, " ");
	return attach_options_parse(&options, count, words, &error);
}

static void check_list(const char *const *items, size_t count, const char *expected)
{
	struct buffer joined = {};

	for (size_t i = 0; i < count; i++)
		buffer_printf(&joined, "%s%s", i ? "|" : "", items[i]);
	assert_string_equal(buffer_text(&joined), expected);
	buffer_release(&joined);
}

#define CHECK_LIST(list, expected) check_list((list).items, (list).count, expected)

static void test_bundled_and_after_the_script(void **state)
{
	assert_int_equal(parse("-gp4 a.stp 1 -vv two -DMAXACTION=5 -D X -wu --skip-badvars 3"), 0);
	assert_string_equal(options.script_path, "a.stp");
	CHECK_LIST(options.request.arguments, "1|two|3");
	CHECK_LIST(options.request.defines, "MAXACTION=5|X");
	assert_int_equal(options.request.last_pass, 4);
	assert_int_equal(options.request.verbosity, 2);
	assert_true(options.request.guru && options.request.no_warnings &&
		    options.request.unoptimized && options.request.skip_bad_variables);
}

static void test_script_sources(void **state)
{
	assert_int_equal(parse("first -e x -E y -E z -- -5"), 0);
	assert_null(options.script_path);
	assert_string_equal(options.request.script, "x");
	CHECK_LIST(options.request.arguments, "first|-5");
	CHECK_LIST(options.request.extra_scripts, "y|z");

	assert_int_equal(parse("- 7"), 0);
	assert_string_equal(options.script_path, "-");

	assert_int_equal(parse("-L begin"), 0);
	assert_int_equal(options.request.listing, LIST_POINTS_AND_VARIABLES);
	assert_false(attach_options_run_script(&options));

	assert_int_equal(parse("-p5 a.stp"), 0);
	assert_true(attach_options_run_script(&options));
}

static void test_values(void **state)
{
	assert_int_equal(parse("a -x 12 -T 1.5 -o out -S 2,3 -s 8 -m demo --vp 00301 -d m -d /p"),
			 0);
	assert_int_equal(options.request.target_pid, 12);
	assert_int_equal(options.trace.timeout_ms, 1500);
	assert_int_equal(options.rotate_bytes, 2 << 20);
	assert_int_equal(options.rotate_files, 3);
	assert_int_equal(options.trace.ring_size, 8 << 20);
	assert_int_equal(options.request.verbosity, 3);
	assert_string_equal(options.trace.name, "demo");
	CHECK_LIST(options.trace.preloads, "m|/p");
}

static void test_flight_recorder(void **state)
{
	assert_int_equal(parse("-F a"), 0);
	assert_true(options.trace.background);
	assert_int_equal(parse("-F a -o out"), 0);
	assert_false(options.trace.background);
}

static void test_harmless_options(void **state)
{
	assert_int_equal(parse("-kP -B X=y --color --disable-cache --privilege=stapdev a"), 0);
	assert_string_equal(options.script_path, "a");
}

static void test_refusals_name_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "no script" },
		{ "a -Z", "-Z" },
		{ "a --frobnicate", "--frobnicate" },
		{ "a -5", "negative" },
		{ "a -c", "-c needs a value" },
		{ "a --name", "--name needs a value" },
		{ "a --ldd=1", "--ldd takes no value" },
		{ "a -p6", "'6'" },
		{ "a -x -1", "'-1'" },
		{ "a -x 99999999999999999999", "-x" },
		{ "a -T nan", "'nan'" },
		{ "a -T 0", "'0'" },
		{ "a -o f -S 1,", "-S" },
		{ "a -S 1", "-S needs -o" },
		{ "-e x -e y", "only one" },
		{ "a -c x -c y", "-c may be given only once" },
		{ "a -c x -x 1", "-c and -x" },
		{ "a --suppress-time-limits", "needs -g" },
		{ "a --background -c x", "cannot run -c" },
		{ "a --background -o x", "journal" },
		{ "a --background --runtime=user", "--runtime=kernel" },
		{ "a --runtime=bpf", "--runtime=bpf" },
		{ "a --kernel-unwinder=orc", "'orc'" },
		{ "a --remote host", "--remote is not supported" },
		{ "a --privilege=stapusr", "--privilege is not supported" },
		{ "a -a vax", "-a takes x86_64 or arm64" },
		{ "a -q", "-q is not supported" },
		{ "a -b -o f -S 1", "-b and -S" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!parse(cases[i][0]) || !strstr(error.message, cases[i][1]))
			fail_msg("'%s' gave '%s'", cases[i][0], error.message);
}

static void test_a_shell_only_where_needed(void **state)
{
	static const char *const cases[][2] = {
		{ "echo 'a  b' \"c;\" d\\ e", "echo|a  b|c;|d e" },
		{ "echo $GREETING", "echo|good|day" },
		{ "echo a > b", "sh|-c|echo a > b" },
		{ "true && true", "sh|-c|true && true" },
		{ "echo $(true)", "sh|-c|echo $(true)" },
		{ "A=/b env", "sh|-c|A=/b env" },
		{ "exit 3", "sh|-c|exit 3" },
	};
	struct command command;

	setenv("GREETING", "good day", true);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t count = 0;

		assert_int_equal(command_parse(&options.arena, cases[i][0], &command, &error), 0);
		while (command.words[count])
			count++;
		check_list((const char *const *)command.words, count, cases[i][1]);
	}
	assert_int_equal(command_parse(&options.arena, " ", &command, &error), -EINVAL);
	assert_int_equal(command_parse(&options.arena, "no-such-program", &command, &error),
			 -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bundled_and_after_the_script),
		cmocka_unit_test(test_script_sources),
		cmocka_unit_test(test_values),
		cmocka_unit_test(test_flight_recorder),
		cmocka_unit_test(test_harmless_options),
		cmocka_unit_test(test_refusals_name_the_cause),
		cmocka_unit_test(test_a_shell_only_where_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
