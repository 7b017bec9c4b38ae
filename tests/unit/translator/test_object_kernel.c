// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel and its modules, with small stand-ins in a made-up root. */
#include "tests/unit/support/cfi_reference.h"
#include "tests/unit/support/objects.h"
#include "translator/object/elf/kallsyms.h"
#include "translator/object/locate/kernel_files.h"

#define MODULES "/lib/modules/9.9/"

static const struct kernel_id kernel = { .release = "9.9",
					 .build_id = { 4, "\xab\xcd\xef\x01" },
					 .distribution = DISTRIBUTION_DEBIAN };

static struct object_options options_in(const struct scratch *scratch)
{
	return (struct object_options){ .opener = &scratch->opener,
					.cache_fd = -1,
					.kernel = &kernel };
}

static int build_kernel(const struct object_options *options, const char *kallsyms,
			struct built *built, struct error *error)
{
	AUTO(closep) int fd = fd_holding(kallsyms, strlen(kallsyms));

	built_release(built);
	int err = object_from_kernel(options, fd, &built->blob, error);
	if (!err)
		built_check(built);
	return err;
}

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
			       "ffffffff9a000000 T startup_64\n"
			       "ffffffff9a000000 T _stext\n"
			       "ffffffff9a000100 t __schedule\n"
			       "ffffffff9a000100 T __sched_text_start\n"
			       "ffffffff9a000400 T schedule\n"
			       "ffffffff9a001000 T _etext\n"
			       "ffffffff9a002000 T _sinittext\n"
			       "ffffffff9a003000 T _einittext\n"
			       "ffffffff9a004000 B _end\n"
			       "ffffffffc0000000 t of_a_module\t[loop]\n";

static void data_that_is_listed_as_code_is_data(void **state)
{
	static const char text[] = "ffffffff9a000000 T _stext\n"
				   "ffffffff9a003000 T __start_init_stack\n"
				   "ffffffff9a003000 T _sdata\n"
				   "ffffffff9a003100 t a_static\n"
				   "ffffffff9a004000 T _edata\n"
				   "ffffffff9a005000 t an_init_function\n";
	AUTO(closep) int fd = fd_holding(text, strlen(text));
	AUTO(kallsyms_release) struct kallsyms list = {};
	char types[8] = "";

	assert_int_equal(kallsyms_read_kernel(&list, fd, NULL), 0);
	for (size_t i = 0; i < list.symbols.count; i++)
		types[i] = list.symbols.items[i].type;
	assert_string_equal(types, "TDDdDt");
}

static void kallsyms_names_a_kernel_without_debug_info(void **state)
{
	struct object_options options = options_in(*state);
	struct tc_segment segments[TC_MAX_SEGMENTS];
	AUTO(built_release) struct built built = {};
	struct error error;

	assert_succeeds(build_kernel(&options, kallsyms, &built, &error), &error);
	assert_string_equal(built_name(&built, 0xff), "startup_64");
	assert_string_equal(built_name(&built, 0x100), "__schedule");
	assert_int_equal(tc_symbol_find(built.view.symbols, 0x100)->size, 0x300);
	assert_string_equal(built_name(&built, 0x26000000), "");
	assert_null(built.view.unwind);
	assert_contains(built.view.texts[OBJECT_TEXT_MISSING], "linux-image-9.9-dbg");
	assert_string_equal(built.view.texts[OBJECT_TEXT_WARNINGS], "");

	/* Another boot, with another offset. */
	assert_int_equal(
		object_kernel_segments(&built.view, RUNTIME_ADDRESS(0xffffffff85000400), segments),
		4);
	assert_int_equal(segments[0].start, 0xffffffff85000000);
	assert_int_equal(segments[0].size, 0x1000);
	assert_int_equal(segments[0].flags, TC_SEGMENT_CODE);
	assert_int_equal(segments[2].start, 0xffffffff85002000);
	assert_int_equal(segments[2].flags, TC_SEGMENT_CODE | TC_SEGMENT_INIT);
}

static void hidden_or_garbled_kallsyms_is_refused(void **state)
{
	struct object_options options = options_in(*state);
	AUTO(built_release) struct built built = {};
	struct error error;

	assert_int_equal(build_kernel(&options, "0000000000000000 T _stext\n", &built, &error),
			 -EPERM);
	assert_contains(error.message, "kptr_restrict");
	assert_int_equal(build_kernel(&options, "", &built, &error), -EINVAL);
	assert_int_equal(build_kernel(&options, "ffff T _stext\nwhat\n", &built, &error), -EINVAL);
	assert_contains(error.message, "line 2");
}

static char *link_vmlinux(const struct scratch *scratch, const char *build_id)
{
	char *path = xasprintf("%s/boot/vmlinux-9.9", scratch->path);

	shell_run(
		"mkdir -p %s/boot && gcc -O2 -g -fno-asynchronous-unwind-tables -mcmodel=kernel -fno-PIE "
		"-static -nostdlib -o %s tests/fixtures/objects/portable.c -Wl,--build-id=0x%s,-e,start "
		"-Wl,-Ttext=0xffffffff81000000,--defsym=elsewhere=start,--defsym=schedule=returns_early "
		"'-Wl,--defsym=_stext=ADDR(.text),-u,_etext,--defsym=_etext=ADDR(.text)+SIZEOF(.text)'",
		scratch->path, path, build_id);
	return path;
}

static void vmlinux_counts_from_stext(void **state)
{
	struct object_options options = options_in(*state);
	AUTO(freep) char *path = link_vmlinux(*state, "abcdef01");
	u64 anchor = nm_address(path, "schedule") - nm_address(path, "_stext");
	AUTO(built_release) struct built built = {};
	struct error error;

	assert_succeeds(build_kernel(&options, "", &built, &error), &error);
	assert_int_equal(built.view.anchor.value, anchor);
	assert_string_equal(built_name(&built, anchor), "returns_early");
	assert_int_equal(tc_unwind_find(built.view.unwind, anchor)->cfa_offset, 8);
	assert_true(built.view.flags & OBJECT_WITH_UNWIND);

	options.without_unwind = true;
	assert_succeeds(build_kernel(&options, "", &built, &error), &error);
	assert_null(built.view.unwind);
	assert_false(built.view.flags & OBJECT_WITH_UNWIND);
}

static void a_vmlinux_of_another_build_is_reported_and_not_used(void **state)
{
	struct object_options options = options_in(*state);
	AUTO(built_release) struct built built = {};
	struct error error;

	free(link_vmlinux(*state, "11223344"));
	assert_succeeds(build_kernel(&options, kallsyms, &built, &error), &error);
	assert_string_equal(built.view.texts[OBJECT_TEXT_SYMBOL_SOURCE], "kallsyms");
	assert_null(built.view.unwind);
	assert_contains(built.view.texts[OBJECT_TEXT_WARNINGS],
			"/boot/vmlinux-9.9 (build-id 11223344)");
	assert_contains(built.view.texts[OBJECT_TEXT_WARNINGS], "kernel 9.9 (build-id abcdef01)");
}

/* The module counts as loaded where a linker put its copy. */
static void build_module(const struct scratch *scratch, const char *module, const char *filter,
			 struct built *built)
{
	AUTO(freep) char *linked_path = xasprintf("%s.linked", module);
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(module);
	AUTO(elf_file_freep) struct elf_file *linked = open_with_debug_file(linked_path);
	AUTO(freep)
	char *listing = shell_output(
		"nm -S %s | grep -E '^\\w+ \\w+ [tT] [a-z]' | grep -v elsewhere | "
		"while read -r at rest; do printf '%%x %%s\\n' $((0x$at - %llu)) \"$rest\"; done | %s",
		linked_path, linked->link_base.value, filter);
	AUTO(closep) int fd = fd_holding(listing, strlen(listing));
	struct object_options options = options_in(scratch);
	struct error error;

	options.with_lines = true;
	built_release(built);
	assert_succeeds(object_from_module(&options, fd, "my_module", &file->build_id, &built->blob,
					   &error),
			&error);
	built_check(built);
}

static void assert_unwinds_like_its_linked_copy(const struct scratch *scratch, const char *module)
{
	AUTO(freep) char *linked_path = xasprintf("%s.linked", module);
	AUTO(elf_file_freep) struct elf_file *linked = open_with_debug_file(linked_path);
	u64 start = nm_address(linked_path, "returns_early") - linked->link_base.value;
	AUTO(buffer_release) struct buffer table = {};
	AUTO(built_release) struct built built = {};
	struct cfi_comparison counts = {};
	struct error error;

	build_module(scratch, module, "cat", &built);
	assert_string_equal(built.view.texts[OBJECT_TEXT_WARNINGS], "");
	buffer_add(&table, built.view.unwind, built.view.tables[TC_TABLE_UNWIND].size);
	assert_succeeds(cfi_compare_with_libdw(linked, &table, &counts, &error), &error);
	assert_true(counts.agreeing > 10 && !counts.unsupported);
	assert_string_equal(built_name(&built, start), "returns_early");

	if (elf_file_section(linked, ".debug_info")) {
		AUTO(freep)
		char *line = shell_output("addr2line -se %s %llx | cut -d: -f2", linked_path,
					  start + linked->link_base.value);

		assert_int_equal(tc_line_find(built.view.lines, start)->number,
				 strtol(line, NULL, 10));
	}
}

static void a_module_is_relocated_as_a_linker_would(void **state)
{
	static const char *const modules[] = { OBJECTS "eh_frame.ko", OBJECTS "arm64.ko",
					       OBJECTS "debug_frame.ko" };

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		scratch_install(*state, modules[i], MODULES "extra/my_module.ko");
		assert_unwinds_like_its_linked_copy(*state, modules[i]);
	}
	scratch_install(*state, OBJECTS "compressed.ko", MODULES "extra/my_module.ko");
	assert_unwinds_like_its_linked_copy(*state, OBJECTS "debug_frame.ko");
}

static void a_packed_module_and_its_debug_file_are_found(void **state)
{
	const struct scratch *scratch = *state;
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	struct error error;

	scratch_install(scratch, OBJECTS "debug_frame.ko", MODULES "kernel/my-module.ko");
	scratch_install(scratch, OBJECTS "debug_frame.ko",
			"/usr/lib/debug" MODULES "kernel/my-module.ko");
	shell_run(
		"cd %s" MODULES " && strip -g kernel/*.ko && xz kernel/*.ko && "
		"printf 'kernel/my-module2.ko:\\nkernel/my-module.ko.xz: kernel/a.ko\\n' >modules.dep",
		scratch->path);
	assert_unwinds_like_its_linked_copy(scratch, OBJECTS "debug_frame.ko");

	assert_succeeds(
		kernel_find_module(&scratch->opener, &kernel, "my_module", NULL, &file, &error),
		&error);
	assert_string_equal(file->path, MODULES "kernel/my-module.ko.xz");
	assert_non_null(file->debug);
	assert_int_equal(kernel_find_module(&scratch->opener, &kernel, "my", NULL, &file, &error),
			 -ENOENT);
}

/* Ubuntu packs with zstd; the RHEL family and Fedora add ".debug" to a debug file's name. */
static void other_distributions_modules_are_found(void **state)
{
	const struct scratch *scratch = *state;
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	struct error error;

	scratch_install(scratch, OBJECTS "debug_frame.ko", MODULES "kernel/my-module.ko");
	scratch_install(scratch, OBJECTS "debug_frame.ko",
			"/usr/lib/debug" MODULES "kernel/my-module.ko.debug");
	shell_run("cd %s" MODULES " && strip -g kernel/*.ko && zstd -q --rm kernel/*.ko && "
		  "echo kernel/my-module.ko.zst: >modules.dep",
		  scratch->path);
	assert_unwinds_like_its_linked_copy(scratch, OBJECTS "debug_frame.ko");

	shell_run("cd %s/usr/lib/debug" MODULES
		  "kernel && zstd -q --rm *.debug -o my-module.ko.zst",
		  scratch->path);
	assert_unwinds_like_its_linked_copy(scratch, OBJECTS "debug_frame.ko");

	shell_run("truncate -s -20 %s" MODULES "kernel/my-module.ko.zst", scratch->path);
	assert_int_equal(
		kernel_find_module(&scratch->opener, &kernel, "my_module", NULL, &file, &error),
		-ENOEXEC);
	assert_contains(error.message, "my-module.ko.zst is not zstd data");
}

static void freed_init_code_has_no_rows(void **state)
{
	AUTO(built_release) struct built whole = {};
	AUTO(built_release) struct built started = {};
	size_t rows_left = 0;

	scratch_install(*state, OBJECTS "eh_frame.ko", MODULES "extra/my_module.ko");
	build_module(*state, OBJECTS "eh_frame.ko", "cat", &whole);
	build_module(*state, OBJECTS "eh_frame.ko", "grep -v start", &started);
	assert_string_equal(started.view.texts[OBJECT_TEXT_WARNINGS], "");

	for (u32 address = 0; address < 0x4000; address++) {
		const struct tc_rule *rule = tc_unwind_find(started.view.unwind, address);

		if (!strcmp(built_name(&whole, address), "start"))
			assert_int_equal(rule->cfa_kind, TC_CFA_NONE);
		else
			assert_memory_equal(rule, tc_unwind_find(whole.view.unwind, address),
					    sizeof(*rule));
		rows_left += rule->cfa_kind != TC_CFA_NONE;
	}
	assert_int_not_equal(rows_left, 0);
}

static void a_module_of_another_build_keeps_only_its_names(void **state)
{
	AUTO(built_release) struct built built = {};

	scratch_install(*state, OBJECTS "eh_frame.ko", MODULES "extra/my_module.ko");
	build_module(*state, OBJECTS "debug_frame.ko", "cat", &built);
	assert_null(built.view.unwind);
	assert_non_null(built.view.symbols);
	assert_contains(built.view.texts[OBJECT_TEXT_WARNINGS],
			"another build than module my_module");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(data_that_is_listed_as_code_is_data),
		scratch_test(kallsyms_names_a_kernel_without_debug_info),
		scratch_test(hidden_or_garbled_kallsyms_is_refused),
		scratch_test(vmlinux_counts_from_stext),
		scratch_test(a_vmlinux_of_another_build_is_reported_and_not_used),
		scratch_test(a_module_is_relocated_as_a_linker_would),
		scratch_test(a_packed_module_and_its_debug_file_are_found),
		scratch_test(other_distributions_modules_are_found),
		scratch_test(freed_init_code_has_no_rows),
		scratch_test(a_module_of_another_build_keeps_only_its_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
