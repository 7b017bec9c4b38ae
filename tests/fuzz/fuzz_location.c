// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Any DWARF expressions as a function's frame base and a variable's location give a diagnostic, or
 * bytecode that the verifier accepts. The input: a choice, the base's length, and the two.
 */
#include <dwarf.h>

#include "tests/fuzz/support/elf.h"
#include "tests/fuzz/support/script.h"

enum { UNIT = 1, LONG_TYPE, FUNCTION, VARIABLE };

/* clang-format off */
static const u8 abbreviations[] = {
	UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
		DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8, 0, 0,
	LONG_TYPE, DW_TAG_base_type, DW_CHILDREN_no,
		DW_AT_name, DW_FORM_string, DW_AT_encoding, DW_FORM_data1,
		DW_AT_byte_size, DW_FORM_data1, 0, 0,
	FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
		DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data8,
		DW_AT_name, DW_FORM_string, DW_AT_frame_base, DW_FORM_exprloc, 0, 0,
	VARIABLE, DW_TAG_formal_parameter, DW_CHILDREN_no,
		DW_AT_name, DW_FORM_string, DW_AT_type, DW_FORM_ref1,
		DW_AT_location, DW_FORM_exprloc, 0, 0,
	0
};
/* clang-format on */

#define ADD(buffer, ...) \
	buffer_add(buffer, (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))

static void add_range(struct buffer *unit)
{
	static const u64 range[] = { PROGRAM_CODE, PROGRAM_FUNCTION_SIZE };

	buffer_add(unit, range, sizeof(range));
}

static void add_expression(struct buffer *unit, const u8 *data, size_t size)
{
	ADD(unit, size | 0x80, size >> 7 & 0x7f);
	buffer_add(unit, data, size);
}

static void write_unit(struct buffer *unit, u8 type_size, const u8 *data, size_t size,
		       size_t base_size)
{
	ADD(unit, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, sizeof(u64), UNIT);
	add_range(unit);

	u8 type = unit->size;
	ADD(unit, LONG_TYPE, 't', 0, DW_ATE_signed, type_size, FUNCTION);
	add_range(unit);
	ADD(unit, 'f', 0);
	add_expression(unit, data, base_size);
	ADD(unit, VARIABLE, 'x', 0, type);
	add_expression(unit, data + base_size, size - base_size);
	ADD(unit, 0, 0);

	u32 length = unit->size - sizeof(length);
	memcpy(unit->data, &length, sizeof(length));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const char *const scripts[] = {
		"probe process(\"/program\").function(\"f\") { println($x) }",
		"probe process(\"/program\").function(\"f\") { println(&$x) }",
		"probe process(\"/program\").function(\"f\").return { println($$parms$) }",
		"probe process(\"/program\").function(\"f\") { println($$vars$$) }",
	};
	AUTO(buffer_release) struct buffer unit = {};
	AUTO(buffer_release) struct buffer program = {};
	u8 choice, base_size;

	take_bytes(&data, &size, &choice, sizeof(choice));
	take_bytes(&data, &size, &base_size, sizeof(base_size));
	write_unit(&unit, 8 - choice / 8 % 8, data, size, min_t(size_t, base_size, size));

	const struct section sections[] = {
		{ ".debug_abbrev", SHT_PROGBITS, abbreviations, sizeof(abbreviations) },
		{ ".debug_info", SHT_PROGBITS, unit.data, unit.size },
	};
	program_write(&program, choice, sections, ARRAY_SIZE(sections));

	struct bundle *bundle = translate_for_program(scripts[choice / 2 % 4], &program);
	if (bundle)
		require_verified(bundle);
	bundle_free(bundle);
	return 0;
}
