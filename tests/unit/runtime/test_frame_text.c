// SPDX-License-Identifier: GPL-2.0-or-later
/* Expected texts follow the tapset reference's descriptions of the symbol functions. */
#include <setjmp.h>
#include <stdlib.h>

#include "runtime/stack/text.h"

#include <cmocka.h>

static const struct tc_frame_name known = {
	.pc = 0x4005d4,
	.symbol = "b",
	.symbol_offset = 0xc,
	.symbol_size = 0x14,
	.object = "/usr/bin/prog",
	.object_offset = 0x5d4,
	.file = "prog.c",
	.line = 120,
};

static void check(const struct tc_frame_name *name, enum tc_stack_style style, const char *expected)
{
	char text[128];

	assert_int_equal(tc_frame_text(text, sizeof(text), 0, name, style), strlen(expected));
	assert_string_equal(text, expected);
}

static void test_every_style(void **state)
{
	check(&known, TC_STYLE_HEX, "0x4005d4");
	check(&known, TC_STYLE_FULL, " 0x4005d4 : b+0xc/0x14 [/usr/bin/prog]");
	check(&known, TC_STYLE_BRIEF, "b+0xc");
	check(&known, TC_STYLE_SIMPLE, "b+0xc [prog]");
	check(&known, TC_STYLE_FILELINE, " 0x4005d4 : b+0xc/0x14 at prog.c:120 [/usr/bin/prog]");
	check(&known, TC_STYLE_NAME, "b");
	check(&known, TC_STYLE_DATA, "b+0xc/0x14 [/usr/bin/prog]");
	check(&known, TC_STYLE_OBJECT, "/usr/bin/prog");
	check(&known, TC_STYLE_FILE, "prog.c");
	check(&known, TC_STYLE_LINE, "120");
	check(&known, TC_STYLE_SOURCE, "prog.c:120");
}

static void test_outside_every_symbol(void **state)
{
	const struct tc_frame_name name = { .pc = 0x4005d4,
					    .object = "/usr/bin/prog",
					    .object_offset = 0x5d4 };

	check(&name, TC_STYLE_FULL, " 0x4005d4 [/usr/bin/prog+0x5d4]");
	check(&name, TC_STYLE_SIMPLE, "0x4005d4 [prog+0x5d4]");
	check(&name, TC_STYLE_DATA, "0x4005d4 [/usr/bin/prog+0x5d4]");
	check(&name, TC_STYLE_BRIEF, "0x4005d4");
}

static void test_nothing_known(void **state)
{
	const struct tc_frame_name name = { .pc = U64_MAX };

	for (int style = 0; style < TC_STYLE_COUNT; style++) {
		bool is_indented = style == TC_STYLE_FULL || style == TC_STYLE_FILELINE;

		if (style != TC_STYLE_OBJECT)
			check(&name, style,
			      is_indented ? " 0xffffffffffffffff" : "0xffffffffffffffff");
	}
	check(&name, TC_STYLE_OBJECT, "");
	check(&(struct tc_frame_name){}, TC_STYLE_HEX, "0x0");
}

static void test_names_stay_on_their_line(void **state)
{
	check(&(struct tc_frame_name){ .symbol = "a\n\033[m\xc2\x9b\xc3\xa9" }, TC_STYLE_NAME,
	      "a??[m?\xc3\xa9");
}

static void test_cut_at_every_size(void **state)
{
	const char *whole = "b+0xc [prog]\nb+0xc [prog]\n";

	for (size_t size = 1; size <= strlen(whole) + 1; size++) {
		char *text = malloc(size);
		size_t length = 0;

		for (u32 i = 0; i < 2; i++)
			length = tc_stack_text_add(text, size, length, &known, TC_STYLE_SIMPLE);
		assert_int_equal(length, size - 1);
		assert_int_equal(strlen(text), length);
		assert_int_equal(strncmp(text, whole, length), 0);
		free(text);
	}
}

static void test_addresses_are_followed_by_spaces(void **state)
{
	char text[64];
	size_t length = tc_stack_text_add(text, sizeof(text), 0, &known, TC_STYLE_HEX);

	tc_stack_text_add(text, sizeof(text), length, &known, TC_STYLE_HEX);
	assert_string_equal(text, "0x4005d4 0x4005d4 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_style),
		cmocka_unit_test(test_outside_every_symbol),
		cmocka_unit_test(test_nothing_known),
		cmocka_unit_test(test_names_stay_on_their_line),
		cmocka_unit_test(test_cut_at_every_size),
		cmocka_unit_test(test_addresses_are_followed_by_spaces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
