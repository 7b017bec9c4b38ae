// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An alias's variable or a function is looked at only if a script uses it. So here all are used,
 * against the guests' kernel without its debug info. The guest scenarios check what they yield.
 */
#include <glob.h>

#include "tests/unit/support/common.h"
#include "tests/unit/support/lab_kernel.h"
#include "tests/unit/support/probe_session.h"
#include "translator/translate.h"

#define FOLDER "translator/tapset/kernel/"

static struct lab_kernel *kernel;
static char cache[] = "/tmp/tracectl-test-XXXXXX";

static int set_up(void **state)
{
	kernel = lab_kernel_new();
	kernel->has_debug_info = false;
	lab_kernel_set_file(kernel, "/sys/kernel/tracing/available_filter_functions",
			    shell_output_in(&kernel->arena,
					    "LC_ALL=C nm -n %s | sed -n 's/.* [tTW] //p'",
					    kernel->vmlinux));
	return !mkdtemp(cache);
}

static int tear_down(void **state)
{
	shell_output_in(&kernel->arena, "rm -r %s", cache);
	lab_kernel_free(kernel);
	return 0;
}

/* Returns the number of sites. */
static size_t assert_translates(const char *script)
{
	struct translate_request request = { .script_name = "<input>",
					     .script = script,
					     .script_size = strlen(script),
					     .guru = true,
					     .unoptimized = true,
					     .no_warnings = true };
	struct translate_host host = { .opener = &kernel->opener,
				       .tapset_folder = "translator/tapset",
				       .cache_folder = cache,
				       .kallsyms_fd = -1 };
	AUTO(translate_result_release) struct translate_result result;

	if (translate(&request, &host, &result))
		fail_msg("%s", buffer_text(&result.diagnostics));
	return result.bundle->sites.count;
}

static void test_every_alias(void **state)
{
	glob_t files;

	assert_int_equal(glob(FOLDER "*.stp", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];
		const char *aliases = shell_output_in(
			&kernel->arena,
			"sed -n 's/^probe \\([a-z][^ ,]*\\).*/\\1 ?/p' %s | paste -sd,", path);
		const char *variables = shell_output_in(
			&kernel->arena,
			"sed -n 's/^\\t\\(\\w*\\) = .*/if (@defined(\\1)) \\1;/p' %s | sort -u",
			path);

		if (strchr(aliases, '?') && strcmp(path, FOLDER "syscall.stp") != 0)
			assert_true(
				assert_translates(arena_printf(&kernel->arena, "probe %s { %s }",
							       aliases, variables)) > 0);
	}
	globfree(&files);
}

static void test_every_function(void **state)
{
	const char *probes = shell_output_in(
		&kernel->arena,
		"sed -n 's/^function \\(\\w*\\)[a-z:]*\\(([^)]*)\\).*/probe kernel.function(\"vfs_read\") { \\1\\2 }/p' " FOLDER
		"*.stp | sed 's/\\w*:long/1/g; s/\\w*:string/\"\"/g'");

	assert_true(assert_translates(probes) > 300);
}

static void test_system_calls_are_all_there(void **state)
{
	/* Each call has a function for 64-bit programs, and nearly each has more for 32-bit ones.
	 */
	size_t listed = strtoul(
		shell_output_in(
			&kernel->arena,
			"grep '^[a-z]' translator/syscalls/calls.table | grep -Evc 'entry=none|on=arm64|number='"),
		NULL, 10);
	size_t sites = assert_translates("probe syscall.* { println(name, argstr) }");

	const char *probes = shell_output_in(
		&kernel->arena,
		"sed -n '/^%%(.*\"arm64\"/,/^%%)/d; /\\.return/!s/^probe \\([^ ,]*\\).*{$/probe \\1 ? {/p; /^probe.*\\.return/,/^$/d; '"
		"'s/^\\t\\(\\w*\\) = .*/if (0) \\1;/p; /^}/p' " FOLDER "syscall.stp");

	/* A listed call that has no site is an error. The others may have some for 32-bit programs.
	 */
	const char *each_listed = shell_output_in(
		&kernel->arena,
		"awk '/^[a-z]/ && !/on=arm64/ { print \"probe kernel.syscall(\\\"\" $1 \"\\\")\", "
		"(/entry=none|number=/ ? \"?\" : \"\"), \"{ println(1) }\" }' "
		"translator/syscalls/calls.table");

	assert_int_equal(assert_translates(each_listed), sites);
	assert_in_range(sites, 2 * listed, 3 * listed);
	assert_int_equal(assert_translates(probes), sites);
	assert_int_equal(assert_translates("probe nd_syscall.*.return { println(retstr) }"), sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_alias),
		cmocka_unit_test(test_every_function),
		cmocka_unit_test(test_system_calls_are_all_there),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
