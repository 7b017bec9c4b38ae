// SPDX-License-Identifier: GPL-2.0-or-later
/* -G, given to a finished bundle, does what it does in a translation. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/user/host.h"
#include "translator/bundle/options.h"
#include "translator/request/host.h"
#include "translator/translate.h"

/* Whether the begin probes of the script and its -E come to an exit(). */
static bool exits(const char *script, const char *extra_script, const char *assignment)
{
	const struct translate_request request = { .script = script,
						   .script_size = strlen(script),
						   .extra_scripts = { &extra_script, 1, 0 } };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset",
					     .kallsyms_fd = -1,
					     .is_portable = true };
	struct translate_result result;
	struct tc_user_host *user;

	if (translate(&request, &host, &result))
		fail_msg("%s", buffer_text(&result.diagnostics));

	struct bundle *bundle = result.bundle;
	assert_int_equal(bundle_set_globals(bundle, &(string_list){ &assignment, 1, 0 }, NULL), 0);
	assert_int_equal(tc_user_host_new(bundle->image, bundle->image_size,
					  &(struct tc_user_config){}, &user, NULL),
			 0);
	VEC_FOR_EACH(site, &bundle->sites) {
		const struct tc_user_site begin = { .kind = site->kind, .handler = site->handler };

		assert_int_equal(tc_user_host_add_site(user, &begin, NULL), 0);
	}
	tc_user_host_start(user);

	bool has_exited = tc_user_host_status(user)->state == TC_USER_EXITED;
	tc_user_host_free(user);
	translate_result_release(&result);
	return has_exited;
}

static void test_every_global_of_the_name_is_set(void **state)
{
	const char *script = "private global n; probe begin { if (n + other() == 14) exit() }";
	const char *extra = "private global n; function other() { return n }";

	assert_true(exits(script, extra, "n=7"));
	assert_false(exits(script, extra, "n=14"));
}

static void test_a_string_is_not_lost_among_stacks(void **state)
{
	const char *script = "global label; probe begin {"
			     "  s = pid() < 0 ? backtrace() : label; if (strlen(s) == 3) exit() }";

	assert_true(exits(script, "", "label=abc"));
	assert_false(exits(script, "", "label=ab"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_global_of_the_name_is_set),
		cmocka_unit_test(test_a_string_is_not_lost_among_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
