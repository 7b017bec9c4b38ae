// SPDX-License-Identifier: GPL-2.0-or-later
/* What the text of a config comes to. Its errors are in tests/cli/test_config.py. */
#include <setjmp.h>

#include "base/cleanup.h"
#include "lib/config/config.h"

#include <cmocka.h>

static struct arena arena;

static int release_arena(void **state)
{
	arena_release(&arena);
	return 0;
}

static struct trace_config config_of(const char *text)
{
	struct trace_config config = trace_config_default();
	struct problems problems = { 0 };

	trace_config_read(&config, &arena, "/etc/a.conf", text, strlen(text), &problems);
	assert_string_equal(buffer_text(&problems.text), "");
	return config;
}

static const char *description_of(const char *text)
{
	AUTO(buffer_release) struct buffer description = { 0 };
	struct trace_config config = config_of(text);

	trace_config_describe(&config, &description);
	return arena_strdup(&arena, buffer_text(&description));
}

static void only_background_traces_have_a_budget_by_default(void **state)
{
	assert_int_equal(trace_settings_default(true).cpu_budget_ppm, 10000);
	assert_int_equal(trace_settings_default(false).cpu_budget_ppm, 0);
	assert_int_equal(config_of("[Trace]\nCPUBudget=infinity").settings.cpu_budget_ppm, 0);
	assert_int_equal(config_of("[Trace]\nCPUBudget=0").settings.cpu_budget_ppm, 0);
	assert_int_equal(config_of("[Trace]\nCPUBudget=0\nCPUBudget=").settings.cpu_budget_ppm,
			 10000);
}

static void values_have_systemds_units(void **state)
{
	struct trace_settings settings =
		config_of("[Trace]\nCPUBudget=0.25 %\nMemoryMax=1.5G\nUnit=a@b\nBundle=b\n"
			  "ControlGroup=/sys/fs/cgroup/a.slice//b/")
			.settings;

	assert_int_equal(settings.cpu_budget_ppm, 2500);
	assert_int_equal(settings.memory_max, 3U << 29);
	assert_string_equal(settings.unit, "a@b.service");
	assert_string_equal(settings.control_group, "/a.slice/b");
	assert_string_equal(settings.bundle, "/etc/b");
	/* A tiny budget must not be taken for none. */
	assert_int_equal(config_of("[Trace]\nCPUBudget=0.00001%").settings.cpu_budget_ppm, 1);
}

static void layout_is_no_change(void **state)
{
	static const char *const spellings[] = {
		"\xef\xbb\xbf[Trace]\r\nScript=s\r\nArguments=1 'a b'\r\nLogRate=5\r\nMetrics=yes\r\n",
		"[Trace]\rMetrics=yes\rLogRate=5\rArguments=1 a\\sb\rScript=/etc/s\r",
		"\t[ Trace ] \n Script\xc2\xa0= \"s\"\nLogRate=9\nLogRate =5\nMetrics=yes\n"
		"Arguments=1 \\\n; note\n  \"a b\"\nGuru=no\nX-Team=x\n[X-Other]\nScript=t",
	};
	const char *clean =
		description_of("[Trace]\nScript=s\nArguments=1 \"a b\"\nLogRate=5\nMetrics=yes\n");

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_string_equal(description_of(spellings[i]), clean);
	assert_string_not_equal(
		description_of("[Trace]\nScript=s\nArguments=1 a b\nLogRate=5\nMetrics=yes\n"),
		clean);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_background_traces_have_a_budget_by_default),
		cmocka_unit_test(values_have_systemds_units),
		cmocka_unit_test(layout_is_no_change),
	};

	return cmocka_run_group_tests(tests, NULL, release_arena);
}
