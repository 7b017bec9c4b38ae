// SPDX-License-Identifier: GPL-2.0-or-later
/* What stands between a translator that was taken over and the compiler. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "translator/companion/embedded_c.h"

static const char script[] =
	"%{ one %} # hidden\n%{ two %} probe begin { @const(\"A | B\"); \"f()\" }";

static bool is_accepted(enum c_kind kind, const char *text)
{
	const char *texts[] = { "", script };
	const string_list scripts = { texts, ARRAY_SIZE(texts), 0 };
	struct c_piece piece = { .kind = kind, .text = text };

	return !embedded_c_find_foreign_piece(&(struct embedded_c){ .pieces = { &piece, 1, 0 } },
					      &scripts);
}

static void test_only_the_scripts_own_code_is_accepted(void **state)
{
	assert_true(is_accepted(C_BLOCK, " one "));
	assert_true(is_accepted(C_FUNCTION, " two "));
	assert_true(is_accepted(C_CONSTANT, "A | B"));
	assert_true(is_accepted(C_CONSTANT, "ANY_NAME"));

	assert_false(is_accepted(C_FUNCTION, " three "));
	assert_false(is_accepted(C_EXPRESSION, "one"));
	assert_false(is_accepted(C_BLOCK, " one %} # hidden\n%{ two "));
	assert_false(is_accepted(C_CONSTANT, "f()"));
}

static void test_names_and_paths_cannot_carry_code(void **state)
{
	struct c_variable variable = { .name = "a\n#include <evil>" };
	struct c_piece piece = {
		.kind = C_FUNCTION,
		.text = "",
		.variables = { &variable, 1, 0 },
		.file = "a\"\nevil",
		.line = 1,
		.lead = "evil",
		.tail = "evil",
	};
	struct embedded_c c = { .pieces = { &piece, 1, 0 }, .string_size = 16 };
	AUTO(arena_release) struct arena arena = {};
	AUTO(buffer_release) struct buffer bytes = {};
	AUTO(buffer_release) struct buffer source = {};

	embedded_c_serialize(&c, &bytes);
	assert_int_equal(embedded_c_parse(&arena, bytes.data, bytes.size, &c, NULL), -EBADMSG);

	variable.name = "a";
	embedded_c_write_source(&c, &(string_list){}, "name", &source);
	char *line = strstr(source.data, "#line 1 \"a\\042\\012evil\"\n");
	assert_non_null(line);
	assert_null(strstr(strchr(line, '\n'), "evil"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_scripts_own_code_is_accepted),
		cmocka_unit_test(test_names_and_paths_cannot_carry_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
