// SPDX-License-Identifier: GPL-2.0-or-later
/* The CFI compiler, against libdw and against CFI whose meaning its source states. */
#include <glob.h>

#include "tests/unit/support/cfi_reference.h"
#include "tests/unit/support/objects.h"
#include "translator/object/cfi/compile.h"
#include "translator/object/cfi/plt.h"
#include "translator/object/cfi/writer.h"

enum { RDX = 1, RBX = 3, RDI = 5, RBP = 6, RSP = 7, R8 = 8, R9 = 9, R10 = 10, ARM64_LR = 30 };

static struct cfi_comparison compare(const char *path, struct cfi_result *result)
{
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(path);
	struct cfi_comparison counts = {};
	struct error error;

	cfi_compile(file, result);
	assert_succeeds(cfi_compare_with_libdw(file, &result->table, &counts, &error), &error);
	assert_int_equal(file->warnings.count, 0);
	assert_int_not_equal(counts.agreeing, 0);
	assert_int_equal(counts.beyond_libdw, 0);
	return counts;
}

static const struct tc_rule *rule_at(const struct cfi_result *result, u64 address)
{
	return tc_unwind_find((const struct tc_unwind_table *)result->table.data, address);
}

static void every_source_of_cfi_agrees_with_libdw(void **state)
{
	static const struct {
		const char *path, *symbols, *sources;
		u8 flags;
	} cases[] = {
		{ OBJECTS "eh_frame", NULL, ".eh_frame", 0 },
		{ OBJECTS "debug_frame", NULL, ".eh_frame, .debug_frame",
		  TC_RULE_FROM_DEBUG_FRAME },
		{ OBJECTS "both_frames", NULL, ".eh_frame, .debug_frame",
		  TC_RULE_FROM_DEBUG_FRAME },
		{ OBJECTS "compressed", NULL, ".eh_frame, .debug_frame", TC_RULE_FROM_DEBUG_FRAME },
		{ OBJECTS "compressed_gnu", NULL, ".eh_frame, .debug_frame",
		  TC_RULE_FROM_DEBUG_FRAME },
		{ OBJECTS "cfi_in_debug_file", OBJECTS "cfi_in_debug_file.dbg",
		  ".eh_frame, .debug_frame of " OBJECTS "cfi_in_debug_file.dbg",
		  TC_RULE_FROM_DEBUG_FRAME },
		{ OBJECTS "prelinked.so", OBJECTS "prelinked.so.dbg",
		  ".debug_frame of " OBJECTS "prelinked.so.dbg", TC_RULE_FROM_DEBUG_FRAME },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(cfi_result_release) struct cfi_result result = {};

		assert_int_equal(compare(cases[i].path, &result).unsupported, 0);
		assert_string_equal(buffer_text(&result.sources), cases[i].sources);

		const struct tc_rule *entry = rule_at(
			&result, nm_address(cases[i].symbols ?: cases[i].path, "chain_hidden"));
		assert_int_equal(entry->cfa_kind, TC_CFA_REGISTER);
		assert_int_equal(entry->flags, cases[i].flags);
	}
}

static void every_linker_and_language_agrees_with_libdw(void **state)
{
	glob_t found;

	assert_int_equal(
		glob(OBJECTS "{linked/*,cxx,rust,go,i386.so,arm64.so}", GLOB_BRACE, NULL, &found),
		0);
	assert_int_equal(found.gl_pathc, 30 + 5);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO(cfi_result_release) struct cfi_result result = {};

		assert_int_equal(compare(found.gl_pathv[i], &result).unsupported, 0);
	}
	globfree(&found);
}

static void assert_small_rows(const struct cfi_result *result)
{
	const struct tc_unwind_table *table = (const void *)result->table.data;

	assert_in_range(result->table.size, 1, 6 * table->row_count);
}

static void system_libraries_agree_with_libdw(void **state)
{
	static const char *const paths[] = {
		LIBC,
		"/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2",
		"/usr/lib32/libc.so.6",
		"/usr/lib32/ld-linux.so.2",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(cfi_result_release) struct cfi_result result = {};
		struct cfi_comparison counts = compare(paths[i], &result);

		assert_true(counts.unsupported < counts.agreeing / 1000);
		if (strstr(paths[i], "libc"))
			assert_small_rows(&result);
	}
}

static void unsorted_cfi_without_a_header_agrees_with_libdw(void **state)
{
	AUTO(cfi_result_release) struct cfi_result result = {};

	shell_run("! readelf -lW " OBJECTS "unsorted | grep GNU_EH_FRAME");
	assert_true(compare(OBJECTS "unsorted", &result).agreeing >= 300000);
	assert_true(result.functions.count >= 100000);
	assert_small_rows(&result);
}

static void the_comparison_notices_a_wrong_rule(void **state)
{
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(OBJECTS "eh_frame");
	AUTO(cfi_result_release) struct cfi_result result = {};
	struct cfi_comparison counts = {};

	cfi_compile(file, &result);
	((struct tc_rule *)rule_at(&result, nm_address(file->path, "main")))->cfa_offset += 8;
	assert_int_equal(cfi_compare_with_libdw(file, &result.table, &counts, NULL), -EINVAL);
}

#define CFA(kind, number, offset) \
	.cfa_kind = (kind), .cfa_register = (number), .cfa_offset = (offset)
#define RA(kind, offset) .ra_kind = (kind), .ra_offset = (offset)
#define USUAL_RA RA(TC_SAVE_AT_CFA, -8)

static void unusual_frames_become_plain_rules(void **state)
{
	static const struct {
		const char *name;
		struct tc_rule rule;
	} cases[] = {
		{ "realigned",
		  { CFA(TC_CFA_LOADED, RBP, -8), USUAL_RA, .fp_kind = TC_SAVE_AT_FP } },
		{ "held_in_r10", { CFA(TC_CFA_REGISTER, R10, 0), USUAL_RA } },
		{ "lazy_binding",
		  { CFA(TC_CFA_REGISTER, RBX, 32), USUAL_RA, .aux_kind = TC_SAVE_AT_CFA,
		    .aux_offset = -32 } },
		{ "return_in_register",
		  { CFA(TC_CFA_REGISTER, RSP, 0), RA(TC_SAVE_IN_REGISTER, RDI) } },
		{ "loaded_plus_constant",
		  { CFA(TC_CFA_LOADED, RSP, 40), .cfa_addend = 8, USUAL_RA } },
		{ "long_jump",
		  { CFA(TC_CFA_REGISTER, R8, 0), RA(TC_SAVE_IN_REGISTER, RDX),
		    .fp_kind = TC_SAVE_IN_REGISTER, .fp_offset = R9,
		    .aux_kind = TC_SAVE_UNSUPPORTED } },
		{ "outermost", { CFA(TC_CFA_REGISTER, RSP, 8), RA(TC_SAVE_UNDEFINED, 0) } },
		{ "signal_return",
		  { CFA(TC_CFA_LOADED, RSP, 160), RA(TC_SAVE_AT_SP, 168),
		    .flags = TC_RULE_SIGNAL } },
		{ "indexed",
		  { CFA(TC_CFA_INDEXED, RSP, 8), .cfa_index = R9, .cfa_scale = 8, USUAL_RA } },
		{ "loaded_twice", { .cfa_kind = TC_CFA_UNSUPPORTED } },
		{ "far_return", { CFA(TC_CFA_REGISTER, RSP, 8), RA(TC_SAVE_UNSUPPORTED, 0) } },
	};
	static const u64 inexpressible[CFI_OBSTACLE_COUNT] = {
		[CFI_OBSTACLE_INDIRECTION] = 1,
		[CFI_OBSTACLE_OFFSET] = 1,
	};
	AUTO(cfi_result_release) struct cfi_result result = {};

	compare(OBJECTS "rules.so", &result);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u64 start = nm_address(OBJECTS "rules.so", cases[i].name);
		bool starts_early = cases[i].rule.flags & TC_RULE_SIGNAL;

		assert_memory_equal(rule_at(&result, start - starts_early), &cases[i].rule,
				    sizeof(struct tc_rule));
		assert_ptr_equal(rule_at(&result, start + 15),
				 rule_at(&result, start - starts_early));
		assert_int_equal(rule_at(&result, start + 16)->cfa_kind, TC_CFA_NONE);
	}
	assert_memory_equal(result.inexpressible, inexpressible, sizeof(inexpressible));
}

static void a_signal_trampoline_has_its_rule_a_byte_back(void **state)
{
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(OBJECTS "signal32.so");
	AUTO(cfi_result_release) struct cfi_result result = {};
	u64 start = nm_address(OBJECTS "signal32.so", "signal_return");

	cfi_compile(file, &result);
	assert_int_equal(rule_at(&result, start - 1)->flags, TC_RULE_SIGNAL);
	assert_int_equal(rule_at(&result, start - 1)->cfa_offset, 4 + 28);
	assert_int_equal(rule_at(&result, start - 1)->ra_offset, 4 + 56);
	assert_int_equal(rule_at(&result, start + 1)->ra_offset, 56);
}

/* An entry is a 6-byte jump, a 5-byte push, and a jump with one more word on the stack. */
static void a_plt_becomes_plain_rows(void **state)
{
	AUTO(freep)
	char *address = shell_output("objdump -d " OBJECTS "eh_frame | grep '<pause@plt>:'");
	AUTO(cfi_result_release) struct cfi_result result = {};

	compare(OBJECTS "eh_frame", &result);
	for (int i = 0; i < 16; i++) {
		const struct tc_rule *rule = rule_at(&result, strtoull(address, NULL, 16) + i);

		assert_int_equal(rule->cfa_kind, TC_CFA_REGISTER);
		assert_int_equal(rule->cfa_offset, i < 11 ? 8 : 16);
	}
}

static void decoding_a_plt_gives_what_its_cfi_says(void **state)
{
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(LIBC);
	AUTO(cfi_result_release) struct cfi_result result = {};
	AUTO(spans_release) struct spans instructions = {};

	compare(LIBC, &result);
	plt_decode(file, &instructions);
	assert_true(instructions.count > 100);
	VEC_FOR_EACH(instruction, &instructions) {
		assert_int_equal(rule_at(&result, instruction->start)->flags, 0);
		assert_int_equal(rule_at(&result, instruction->start)->cfa_offset,
				 instruction->value);
	}
}

/* The first jump enters ld.so, which expects two words on top of the return address. */
static void a_plt_without_cfi_has_rows_at_every_instruction(void **state)
{
	static const char *const paths[] = { OBJECTS "linked/gcc-lld-pie",
					     OBJECTS "linked/gcc-mold-pie" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(freep)
		char *listing = shell_output(
			"objdump -d --no-show-raw-insn -j .plt -j .plt.got %s | grep -E 'push|jmp|mov|endbr'",
			paths[i]);
		AUTO(cfi_result_release) struct cfi_result result = {};
		s32 first_jump = 0;

		compare(paths[i], &result);
		for (char *rest = listing, *line; *(line = strsep(&rest, "\n"));) {
			const struct tc_rule *rule = rule_at(&result, strtoull(line, NULL, 16));

			assert_int_equal(rule->flags, TC_RULE_FROM_CODE);
			if (strstr(line, "jmp    *") && first_jump)
				assert_int_equal(rule->cfa_offset, 8);
			else if (strstr(line, "jmp    *"))
				first_jump = rule->cfa_offset;
		}
		assert_int_equal(first_jump, 24);
	}
}

static void go_s_stacks_end_where_its_runtime_ends_them(void **state)
{
	AUTO(cfi_result_release) struct cfi_result result = {};
	const u64 base = 0x400000;

	compare(OBJECTS "go", &result);
	assert_int_equal(
		rule_at(&result, nm_address(OBJECTS "go", "runtime.goexit.abi0") - base)->ra_kind,
		TC_SAVE_UNDEFINED);
	assert_int_equal(
		rule_at(&result, nm_address(OBJECTS "go", "runtime.mstart.abi0") - base)->ra_kind,
		TC_SAVE_UNDEFINED);
	assert_int_equal(
		rule_at(&result, nm_address(OBJECTS "go", "runtime.goexit1") - base)->ra_kind,
		TC_SAVE_AT_CFA);
}

/* The function's first instruction signs the return address. */
static void arm64_returns_through_the_link_register_and_signs_it(void **state)
{
	AUTO(cfi_result_release) struct cfi_result result = {};
	u64 start = nm_address(OBJECTS "arm64.so", "start");

	compare(OBJECTS "arm64.so", &result);
	assert_int_equal(rule_at(&result, start)->ra_kind, TC_SAVE_IN_REGISTER);
	assert_int_equal(rule_at(&result, start)->ra_offset, ARM64_LR);
	assert_int_equal(rule_at(&result, start)->flags, 0);
	assert_int_equal(rule_at(&result, start + 4)->flags, TC_RULE_SIGNED_RETURN);
}

static void running_out_of_rule_numbers_is_not_guessed_around(void **state)
{
	AUTO(unwind_writer_release) struct unwind_writer writer;
	AUTO(buffer_release) struct buffer table = {};
	const int count = 70000;

	unwind_writer_init(&writer);
	for (int i = 0; i < count; i++)
		unwind_writer_add(&writer, i,
				  unwind_writer_rule(&writer, &(struct tc_rule){ CFA(
								      TC_CFA_REGISTER, RSP, i) }));
	unwind_writer_add(&writer, U32_MAX, UNWIND_NO_RULE);
	unwind_writer_finish(&writer, TC_MACHINE_X86_64, &table);

	assert_null(tc_unwind_table_check(table.data, table.size));
	for (int i = 0; i < count; i++) {
		const struct tc_rule *rule = tc_unwind_find((const void *)table.data, i);

		if (i < 65000 || rule->cfa_kind != TC_CFA_UNSUPPORTED)
			assert_int_equal(rule->cfa_offset, i);
	}
}

/* Against painting each span over the addresses, weakest first. */
static void overlapping_spans_go_to_the_strongest(void **state)
{
	unsigned int seed = 1;

	for (int round = 0; round < 300; round++) {
		AUTO(spans_release) struct spans spans = {};
		struct span painted[600] = {};

		for (u32 value = 1, count = rand_r(&seed) % 30; value <= count; value++) {
			u32 start = rand_r(&seed) % 500;
			struct span span = { start, start + rand_r(&seed) % 100, rand_r(&seed) % 3,
					     value };

			VEC_PUSH(&spans, span);
			for (struct span *at = painted + span.start; at < painted + span.end; at++)
				if (span.priority > at->priority ||
				    (span.priority == at->priority && span.start >= at->start))
					*at = span;
		}
		spans_flatten(&spans);
		for (u32 address = 0; address < ARRAY_SIZE(painted); address++) {
			const struct span *span = spans_after(&spans, address);

			assert_int_equal(span && span->start <= address ? span->value : 0,
					 painted[address].value);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_source_of_cfi_agrees_with_libdw),
		cmocka_unit_test(every_linker_and_language_agrees_with_libdw),
		cmocka_unit_test(system_libraries_agree_with_libdw),
		cmocka_unit_test(unsorted_cfi_without_a_header_agrees_with_libdw),
		cmocka_unit_test(the_comparison_notices_a_wrong_rule),
		cmocka_unit_test(unusual_frames_become_plain_rules),
		cmocka_unit_test(a_signal_trampoline_has_its_rule_a_byte_back),
		cmocka_unit_test(a_plt_becomes_plain_rows),
		cmocka_unit_test(decoding_a_plt_gives_what_its_cfi_says),
		cmocka_unit_test(a_plt_without_cfi_has_rows_at_every_instruction),
		cmocka_unit_test(go_s_stacks_end_where_its_runtime_ends_them),
		cmocka_unit_test(arm64_returns_through_the_link_register_and_signs_it),
		cmocka_unit_test(running_out_of_rule_numbers_is_not_guessed_around),
		cmocka_unit_test(overlapping_spans_go_to_the_strongest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
