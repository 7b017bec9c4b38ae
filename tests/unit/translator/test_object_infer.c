// SPDX-License-Identifier: GPL-2.0-or-later
/* Rules that are inferred from instructions, against the CFI that the compiler wrote for them. */
#include "tests/unit/support/objects.h"
#include "translator/object/cfi/compile.h"
#include "translator/object/cfi/infer.h"

struct tally {
	u64 bytes, inferred, wrong;
};

static bool saves_differ(u8 kind, s16 offset, u8 true_kind, s16 true_offset)
{
	return kind == TC_SAVE_AT_CFA && true_kind == TC_SAVE_AT_CFA && offset != true_offset;
}

static bool is_wrong(const struct tc_rule *rule, const struct tc_rule *truth)
{
	if (rule->ra_kind == TC_SAVE_UNDEFINED)
		return false;
	return (rule->cfa_register == truth->cfa_register &&
		rule->cfa_offset != truth->cfa_offset) ||
	       saves_differ(rule->fp_kind, rule->fp_offset, truth->fp_kind, truth->fp_offset) ||
	       saves_differ(rule->aux_kind, rule->aux_offset, truth->aux_kind, truth->aux_offset);
}

static struct tally compare(const char *path)
{
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	AUTO(cfi_result_release) struct cfi_result cfi = {};
	AUTO(spans_release) struct spans covered = {}, inferred = {};
	struct unwind_writer writer;
	struct tally tally = {};
	struct error error;

	assert_succeeds(elf_file_open_path(&direct_opener, path, 0, &file, &error), &error);
	cfi_compile(file, &cfi);
	unwind_writer_init(&writer);
	infer_rules(file, &covered, &writer, &inferred);

	const struct tc_rule *rules = (const void *)writer.rules.items.data;
	VEC_FOR_EACH(function, &cfi.functions) {
		for (u32 at = function->start; at < function->end; at++) {
			const struct tc_rule *truth = tc_unwind_find((void *)cfi.table.data, at);
			const struct span *span = spans_after(&inferred, at);

			tally.bytes++;
			if (!span || span->start > at || truth->cfa_kind != TC_CFA_REGISTER)
				continue;
			tally.inferred++;
			tally.wrong += is_wrong(&rules[span->value], truth);
		}
	}
	unwind_writer_release(&writer);
	print_message("%s: %llu bytes, %llu inferred, %llu wrong\n", path, tally.bytes,
		      tally.inferred, tally.wrong);
	return tally;
}

static void compiled_code_gets_its_compilers_rules(void **state)
{
	static const char *const paths[] = { "/usr/bin/make", "/usr/bin/bash", OBJECTS "eh_frame",
					     OBJECTS "cxx", OBJECTS "i386.so" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct tally tally = compare(paths[i]);

		assert_int_equal(tally.wrong, 0);
		assert_true(tally.inferred > tally.bytes / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compiled_code_gets_its_compilers_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
