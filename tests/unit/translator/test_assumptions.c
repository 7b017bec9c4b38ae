// SPDX-License-Identifier: GPL-2.0-or-later
/* Made-up assumptions against the guests' kernel. Its sources and pahole are the reference. */
#include "tests/unit/support/common.h"
#include "tests/unit/support/lab_kernel.h"
#include "translator/assumptions.h"
#include "uapi/tracectl.h"

static struct lab_kernel *kernel;

static const struct {
	const char *line;
	const char *objection;
} cases[] = {
	{ "vfs_read\tstruct file *file, char *buf, unsigned long count\t-1", NULL },
	{ "vfs_read\tvoid *any\t-1", NULL },
	{ "struct list_head\tstruct list_head * prev\t8", NULL },
	{ "vfs_read\tstruct inode *file\t-1",
	  "parameter 1 of vfs_read() is 'struct file* file', not 'struct inode *file'" },
	{ "vfs_read\tstruct file **file\t-1", "parameter 1 of vfs_read()" },
	{ "vfs_read\tvoid *a, void *b, int count\t-1", "parameter 3 of vfs_read()" },
	{ "vfs_read\tvoid *a, void *b, size_t end\t-1", "is 'size_t count', not 'size_t end'" },
	{ "vfs_read\tvoid *a, void *b, void *c\t-1", "parameter 3 of vfs_read()" },
	{ "force_sig\tint sig, int more\t-1", "force_sig() has no parameter 'int more'" },
	/* As Linux 5.10 has it. */
	{ "unmap_vmas\tvoid *tlb, struct vm_area_struct *vma\t-1", "is 'struct maple_tree* mt'" },
	{ "struct list_head\tstruct list_head * prev\t0", "has prev at offset 8, not 0" },
	{ "struct list_head\tunsigned long prev\t8", "has no member 'unsigned long prev'" },
};

static verdict_list verify(const char *text)
{
	const struct translate_host host = { .opener = &kernel->opener, .kallsyms_fd = -1 };
	verdict_list verdicts;
	struct error error;

	lab_kernel_set_file(kernel, TC_ASSUMPTIONS_PATH, text);
	assert_succeeds(assumptions_verify(&host, &kernel->arena, &verdicts, &error), &error);
	return verdicts;
}

static void assert_all_cases(bool is_declared)
{
	AUTO(buffer_release) struct buffer text = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		buffer_printf(&text, "things\t%d\t%s\n", is_declared, cases[i].line);

	verdict_list verdicts = verify(text.data);
	assert_int_equal(verdicts.count, ARRAY_SIZE(cases));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_false(verdicts.items[i].lacks_types);
		if (cases[i].objection)
			assert_contains(verdicts.items[i].objection ?: "", cases[i].objection);
		else
			assert_string_equal(verdicts.items[i].objection ?: "", "");
	}
}

static void btf_overrules_the_headers(void **state)
{
	kernel->has_debug_info = false;
	assert_all_cases(true);
}

static void dwarf_serves_for_what_btf_lacks(void **state)
{
	/* A header, the type int, and its name. */
	static const u32 btf[] = { 0x0001eb9f, 24, 0, 16, 16, 5, 1, 1 << 24, 4, 32, 0x746e6900, 0 };

	kernel->has_debug_info = true;
	lab_kernel_set_bytes(kernel, "/sys/kernel/btf/vmlinux", btf, sizeof(btf));
	assert_all_cases(false);
}

static void with_no_types_only_what_the_headers_declare_holds(void **state)
{
	kernel->has_debug_info = false;
	lab_kernel_set_file(kernel, "/sys/kernel/btf/vmlinux", NULL);

	verdict_list verdicts = verify("things\t1\tforce_sig\tint sig\t-1\n"
				       "others\t0\tforce_sig\tint sig\t-1\n");
	assert_null(verdicts.items[0].objection);
	assert_true(verdicts.items[0].lacks_types);
	assert_string_equal(verdicts.items[1].feature, "others");
	assert_contains(verdicts.items[1].objection, "force_sig cannot be checked");
}

static void a_damaged_list_is_refused(void **state)
{
	const struct translate_host host = { .opener = &kernel->opener };
	verdict_list verdicts;

	lab_kernel_set_file(kernel, TC_ASSUMPTIONS_PATH, "things\t1\tforce_sig\n");
	assert_int_equal(assumptions_verify(&host, &kernel->arena, &verdicts, NULL), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(btf_overrules_the_headers),
		cmocka_unit_test(dwarf_serves_for_what_btf_lacks),
		cmocka_unit_test(with_no_types_only_what_the_headers_declare_holds),
		cmocka_unit_test(a_damaged_list_is_refused),
	};

	kernel = lab_kernel_new();

	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	lab_kernel_free(kernel);
	return failed;
}
