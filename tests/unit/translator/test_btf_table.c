// SPDX-License-Identifier: GPL-2.0-or-later
/* BTF that is damaged, or newer than we are. The numbers are from Documentation/bpf/btf.rst. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "translator/probes/types/btf_table.h"

#define FUTURE_KIND 25
#define NAMES "\0int\0wide\0A\0later"

struct sample {
	u32 magic, header_size, types_at, types_size, names_at, names_size, layouts_at,
		layouts_size;
	u32 integer[4], wide_enum[6], future[8], alias[3];
	u32 layouts[FUTURE_KIND + 1];
	char names[sizeof(NAMES)];
};

#define AT(member) (offsetof(struct sample, member) - offsetof(struct sample, integer))
#define SAMPLE_SIZE (offsetof(struct sample, names) + sizeof(NAMES))

static const struct sample sample = {
	.magic = 0x0001eb9f,
	.header_size = 32,
	.types_size = AT(layouts),
	.names_at = AT(names),
	.names_size = sizeof(NAMES),
	.layouts_at = AT(layouts),
	.layouts_size = sizeof(sample.layouts),
	.integer = { 1, 1 << 24, 4, 1 << 24 | 32 },
	.wide_enum = { 5, 19 << 24 | 1, 8, 10, 7, 1 },
	.future = { 0, FUTURE_KIND << 24 | 2 },
	.alias = { 12, 8 << 24, 1 },
	.layouts = { [FUTURE_KIND] = 8 << 8 | 4 },
	.names = NAMES,
};

/* From a copy of the exact size, for ASan's sake. */
static bool is_taken(const struct sample *raw, size_t size)
{
	AUTO(btf_table_release) struct btf_table table = { 0 };
	AUTO(freep) void *copy = xreallocarray(NULL, 1, size ?: 1);

	return btf_table_build(&table, memcpy(copy, raw, size), size, NULL, NULL);
}

static void test_a_kind_from_the_future_is_passed_by_its_layout(void **state)
{
	AUTO(btf_table_release) struct btf_table table = { 0 };

	assert_true(btf_table_build(&table, &sample, SAMPLE_SIZE, NULL, NULL));
	assert_int_equal(btf_table_find(&table, BTF_KIND_INT, "int"), 1);
	assert_int_equal(btf_table_find(&table, BTF_KIND_ENUM64, "wide"), 2);
	assert_int_equal(btf_table_find(&table, BTF_KIND_TYPEDEF, "later"), 4);
	assert_int_equal(btf_enum64_value(btf_enum64(btf_table_type(&table, 2))), 0x100000007);
}

static void test_damage_is_refused(void **state)
{
	const u32 changes[][2] = {
		{ offsetof(struct sample, magic), 0x00019feb },
		{ offsetof(struct sample, header_size), 8 },
		{ offsetof(struct sample, header_size), U32_MAX },
		{ offsetof(struct sample, types_at), U32_MAX },
		{ offsetof(struct sample, types_size), AT(layouts) - 4 },
		{ offsetof(struct sample, names_size), sizeof(NAMES) - 1 },
		{ offsetof(struct sample, layouts_size), 0 },
		{ offsetof(struct sample, layouts_size), U32_MAX },
		{ offsetof(struct sample, wide_enum[1]), 19 << 24 | 0xffffff },
		{ offsetof(struct sample, layouts[FUTURE_KIND]), 8 << 8 | 3 },
	};

	for (size_t size = 0; size < SAMPLE_SIZE; size++)
		assert_false(is_taken(&sample, size));
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct sample changed = sample;

		memcpy((char *)&changed + changes[i][0], &changes[i][1], sizeof(u32));
		assert_false(is_taken(&changed, SAMPLE_SIZE));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_kind_from_the_future_is_passed_by_its_layout),
		cmocka_unit_test(test_damage_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
