// SPDX-License-Identifier: GPL-2.0-or-later
/* The sites that end user calls, against objdump. */
#include "tests/unit/support/common.h"
#include "translator/probes/returns/returns.h"
#include "translator/translate.h"

#define FIXTURES "build/fixtures/"

/* The addresses of the return sites in the file itself, a line for each, in rising order. */
static const char *return_sites(struct arena *arena, const char *path, const char *pattern)
{
	const char *script =
		arena_printf(arena, "probe process(\"%s\").function(\"%s\").return { println(1) }",
			     path, pattern);
	const struct translate_request request = { .script_name = "<input>",
						   .script = script,
						   .script_size = strlen(script) };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset",
					     .kallsyms_fd = -1,
					     .ftrace_functions_fd = -1,
					     .trace_events_fd = -1 };
	AUTO(buffer_release) struct buffer lines = { 0 };
	struct translate_result result;

	assert_int_equal(translate(&request, &host, &result), 0);
	/* The second time, as for a replaced file, replaces the sites of the first. */
	for (int i = 0; i < 2; i++)
		assert_int_equal(
			returns_add_sites(result.bundle, &request, &host, &result.diagnostics), 0);
	VEC_FOR_EACH(site, &result.bundle->sites) {
		if (!site->target && site->settings.user_return.role == TC_USER_RET)
			buffer_printf(&lines, "%08x\n", site->address);
	}
	translate_result_release(&result);
	return shell_output_in(arena, "printf '%s' | sort", buffer_text(&lines));
}

/* Those of the functions whose names match. One that starts with a lock prefix cannot be probed. */
static const char *disassembled(struct arena *arena, const char *path, const char *names)
{
	return shell_output_in(arena,
			       "objdump -d --no-show-raw-insn %s | awk '"
			       "/>:$/ { on = $2 ~ /^<(%s)/; first = NR + 1 } "
			       "NR == first && /lock/ { on = 0 } "
			       "on && /\\t(repz |bnd )?ret/ { printf \"%%8s\\n\", "
			       "substr($1, 1, length($1) - 1) }' | tr ' ' 0 | sort",
			       path, names);
}

static void test_every_return_of_a_compiled_program_is_found(void **state)
{
	static const char *const programs[] = { FIXTURES "returns-rust", FIXTURES "classes",
						FIXTURES "variables-O2",
						FIXTURES "variables-clang" };
	AUTO(arena_release) struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		assert_string_equal(return_sites(&arena, programs[i], "*"),
				    disassembled(&arena, programs[i], "."));
}

static void test_cold_parts_and_handlers_belong_to_their_function(void **state)
{
	static const char *const functions[] = { "t_cold_part", "t_catches", "t_throws" };
	AUTO(arena_release) struct arena arena = { 0 };
	const char *path = FIXTURES "returns-O2";

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		assert_string_equal(return_sites(&arena, path, functions[i]),
				    disassembled(&arena, path, functions[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_return_of_a_compiled_program_is_found),
		cmocka_unit_test(test_cold_parts_and_handlers_belong_to_their_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
