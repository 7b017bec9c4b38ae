// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbol and line tables, against binutils. */
#include <glob.h>

#include "tests/unit/support/objects.h"
#include "translator/object/elf/demangle.h"

static const struct object_options with_lines = {
	.opener = &direct_opener,
	.cache_fd = -1,
	.with_lines = true,
};

static u64 link_base_of(const char *path)
{
	AUTO(freep)
	char *text = shell_output("readelf -lW %s 2>&1 | awk '$1 == \"LOAD\" { print $3 }'", path);

	return strtoull(text, NULL, 16);
}

/* Every function with an address of its own, at its first and last byte. */
static void assert_names_like_nm(const char *path, const char *symbols)
{
	AUTO(freep)
	char *listing =
		shell_output("nm -nSC %s | grep -E '^\\w+ \\w+ [tTwWi] ' | uniq -u -w 16", symbols);
	AUTO(built_release) struct built built = {};
	u64 base = link_base_of(symbols);

	build_file(&built, NULL, path, true);
	assert_string_not_equal(listing, "");
	for (char *rest = listing, *line; *(line = strsep(&rest, "\n"));) {
		u64 address = strtoull(line, &line, 16) - base, size = strtoull(line, &line, 16);

		assert_string_equal(built_name(&built, address), line + 3);
		assert_string_equal(built_name(&built, address + size - 1), line + 3);
		assert_int_equal(tc_symbol_find(built.view.symbols, address)->size, size);
	}
}

static void every_linker_gives_nm_s_names(void **state)
{
	glob_t found;

	assert_int_equal(glob(OBJECTS "linked/*", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		assert_names_like_nm(found.gl_pathv[i], found.gl_pathv[i]);
	globfree(&found);
}

static void other_languages_and_machines_give_nm_s_names(void **state)
{
	static const char *const paths[] = {
		OBJECTS "cxx", OBJECTS "rust", OBJECTS "go", OBJECTS "i386.so", OBJECTS "arm64.so",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_names_like_nm(paths[i], paths[i]);
}

static void a_base_other_than_zero_changes_no_name(void **state)
{
	assert_names_like_nm(OBJECTS "based.so", OBJECTS "based.so");
	assert_names_like_nm(OBJECTS "prelinked.so", OBJECTS "prelinked.so.dbg");
}

static void minidebuginfo_names_static_functions(void **state)
{
	const struct scratch *scratch = *state;
	AUTO(freep) char *inner = xasprintf("%s/inner", scratch->path);

	shell_run("objcopy --dump-section .gnu_debugdata=%s.xz " OBJECTS
		  "minidebuginfo %s/copy && unxz %s.xz",
		  inner, scratch->path, inner);
	assert_names_like_nm(OBJECTS "minidebuginfo", inner);
}

static void each_address_gets_its_best_name_or_none(void **state)
{
	static const struct {
		const char *from;
		int offset;
		const char *name;
	} cases[] = {
		{ "alias_local", 0, "alias_global" },
		{ "pair_local", 15, "pair_weak" },
		{ "pair_local", 16, "" },
		{ "enclosing", -1, "" },
		{ "inner_label", 0, "enclosing" },
		{ "nested", 15, "nested" },
		{ "nested", 16, "enclosing" },
		{ "sizeless", 15, "sizeless" },
		{ "sizeless", 16, "" },
		{ "variable", 7, "variable" },
		{ "variable", 8, "" },
	};
	AUTO(built_release) struct built built = {};

	build_file(&built, NULL, OBJECTS "names.so", true);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(
			built_name(&built,
				   nm_address(OBJECTS "names.so", cases[i].from) + cases[i].offset),
			cases[i].name);
	assert_int_equal(
		tc_symbol_find(built.view.symbols, nm_address(OBJECTS "names.so", "nested") + 16)
			->address,
		nm_address(OBJECTS "names.so", "enclosing"));
	assert_null(tc_symbol_find(built.view.symbols, 0));
	assert_null(tc_symbol_find(built.view.symbols, U32_MAX));
}

static void a_stripped_function_does_not_get_its_neighbour_s_name(void **state)
{
	const char *whole = OBJECTS "mismatched.dbg"; /* has the same code */
	AUTO(built_release) struct built built = {};

	build_file(&built, NULL, OBJECTS "dynsym", true);
	assert_string_equal(built_name(&built, nm_address(whole, "chain_enter")), "chain_enter");
	assert_string_equal(built_name(&built, nm_address(whole, "from_other_build")), "");
	assert_string_equal(built.view.texts[OBJECT_TEXT_SYMBOL_SOURCE], ".dynsym");
	assert_contains(built.view.texts[OBJECT_TEXT_MISSING], "install its debug package");
}

static void assert_exports_like_nm(const char *path)
{
	AUTO(freep)
	char *listing = shell_output(
		"echo; nm -D --defined-only %s | grep -E ' [TWi] ' | sed 's/ [TW] / T /'", path);
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(path);
	size_t lines = 0;

	VEC_FOR_EACH(symbol, &elf_file_symbols(file)->all) {
		if (symbol->source != ELF_SYMBOL_DYNSYM || !symbol->is_code)
			continue;

		AUTO(freep)
		char *line = xasprintf("\n%016x %c %s%s%s\n", symbol->address.value,
				       symbol->type == STT_GNU_IFUNC ? 'i' : 'T', symbol->name,
				       symbol->is_old_version ? "@" : "@@", symbol->version);
		assert_contains(listing, line);
		lines++;
	}
	for (const char *at = listing + 1; (at = strchr(at, '\n')); at++)
		lines--;
	assert_int_equal(lines, 0);
}

static void versions_and_ifuncs_are_listed_like_nm(void **state)
{
	AUTO(built_release) struct built built = {};
	const char *path = OBJECTS "libversions.so";

	assert_exports_like_nm(path);
	assert_exports_like_nm(LIBC);

	build_file(&built, NULL, path, true);
	assert_string_equal(built_name(&built, nm_address(path, "answer_old")), "answer");
	assert_string_equal(built_name(&built, nm_address(path, "answer_new")), "answer");
}

static void assert_demangles(char *(*function)(const char *), const char *name,
			     const char *expected)
{
	AUTO(freep) char *readable = function(name);

	assert_string_equal(readable ?: "(none)", expected);
}

static void names_are_demangled(void **state)
{
	assert_demangles(demangle, "_ZN4shop5serveEiPKc", "shop::serve(int, char const*)");
	assert_demangles(demangle_bare, "_ZN4shop5serveEiPKc.cold", "shop::serve");
	assert_demangles(demangle, "_ZN5chain4shop5serve17h0123456789abcdefE",
			 "chain::shop::serve");
	assert_demangles(demangle, "_RNvNtCs1234_5chain4shop5serve", "chain::shop::serve");
	assert_demangles(demangle, "main", "(none)");
	assert_demangles(demangle, "_Z", "(none)");
}

/* Each parameter is a pair of the one before, so the whole would take 2^35 characters. */
static void a_name_that_explodes_is_cut(void **state)
{
	AUTO(buffer_release) struct buffer name = {};

	buffer_add_text(&name, "_Z1f1PIiiE");
	for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *previous; previous++)
		buffer_printf(&name, "S_IS%c_S%c_E", *previous, *previous);

	AUTO(freep) char *readable = demangle(name.data);
	assert_in_range(strlen(readable), 4000, 4200);
	assert_string_equal(readable + strlen(readable) - 3, "...");
}

/* As `addr2line -fiCs` prints it, less the discriminators. */
static void print_frames(const struct built *built, u32 address, struct buffer *text)
{
	const struct tc_line_table *table = built->view.lines;

	for (const struct tc_line *line = tc_line_find(table, address); line;
	     line = tc_line_caller(table, line))
		buffer_printf(text, "%s\n%s:%u\n",
			      line->caller ? tc_line_function(table, line) :
					     built_name(built, address),
			      basename(tc_line_file(table, line)), line->number);
}

/* At every byte of a function. */
static void assert_lines_like_addr2line(const char *path, const char *symbols, const char *function,
					const char *inlined)
{
	AUTO(freep) char *found = shell_output("nm -SC %s | grep -F ' %s'", symbols, function);
	AUTO(buffer_release) struct buffer ours = {};
	AUTO(built_release) struct built built = {};
	char *rest;
	u64 start = strtoull(found, &rest, 16), size = strtoull(rest, NULL, 16),
	    base = link_base_of(symbols);
	AUTO(freep)
	char *theirs = shell_output(
		"seq %llu %llu | xargs printf '%%x\\n' | addr2line -fiCs -e %s | sed 's/ (discr.*//; s/:?$/:0/'",
		start, start + size - 1, symbols);

	build_file(&built, &with_lines, path, true);
	for (u64 address = start; address < start + size; address++)
		print_frames(&built, address - base, &ours);
	assert_string_equal(buffer_text(&ours), theirs);
	assert_contains(theirs, inlined);
}

static void inlined_frames_agree_with_addr2line(void **state)
{
	static const char *const paths[] = {
		OBJECTS "eh_frame",
		OBJECTS "compressed",
		OBJECTS "based.so",
		OBJECTS "linked/gcc-gold-static",
		OBJECTS "linked/gcc-mold-fixed",
		OBJECTS "linked/clang-lld-pie",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_lines_like_addr2line(paths[i], paths[i], "chain_hidden",
					    "inlined_inner\nchain.c");
	assert_lines_like_addr2line(OBJECTS "prelinked.so", OBJECTS "prelinked.so.dbg",
				    "chain_hidden", "inlined_inner");
	assert_lines_like_addr2line(OBJECTS "compressed_gnu", OBJECTS "compressed", "chain_hidden",
				    "inlined_inner");
	assert_lines_like_addr2line(OBJECTS "dwz", OBJECTS "eh_frame", "chain_hidden",
				    "inlined_inner");
	assert_lines_like_addr2line(OBJECTS "cxx", OBJECTS "cxx", "shop::Queue<long>::wait",
				    "shop::Queue<long>::poll(long)");
	assert_lines_like_addr2line(OBJECTS "rust", OBJECTS "rust", "chain::shop::serve",
				    "chain::shop::poll");
	assert_lines_like_addr2line(OBJECTS "go", OBJECTS "go", "main.(*queue).wait", "chain.go");
}

static void lines_have_whole_paths_and_end_with_the_code(void **state)
{
	AUTO(freep) char *source = realpath("tests/fixtures/objects/chain.c", NULL);
	AUTO(built_release) struct built built = {};
	const char *path = OBJECTS "eh_frame";

	build_file(&built, &with_lines, path, true);
	const struct tc_line_table *table = built.view.lines;
	assert_string_equal(
		tc_line_file(table, tc_line_find(table, nm_address(path, "chain_enter"))), source);
	assert_null(tc_line_find(table, nm_address(path, "_start")));
	assert_null(tc_line_find(table, nm_address(path, "_fini")));
}

/* Whatever damage a check lets through, the sanitizers must find no fault in using the table. */
static void damaged_tables_are_refused_or_safe(void **state)
{
	AUTO(built_release) struct built built = {};
	size_t refused = 0, length = 0;

	build_file(&built, &with_lines, OBJECTS "eh_frame", true);
	for (int kind = TC_TABLE_SYMBOLS; kind <= TC_TABLE_LINES; kind++) {
		const struct object_table *table = &built.view.tables[kind];
		__auto_type check =
			kind == TC_TABLE_LINES ? tc_line_table_check : tc_symbol_table_check;

		for (size_t bit = 0; bit < 8 * table->size; bit += 3) {
			AUTO(freep) void *copy = xmemdup(table->data, table->size);

			assert_non_null(check(copy, bit / 8));
			((u8 *)copy)[bit / 8] ^= 1 << bit % 8;
			if (check(copy, table->size)) {
				refused++;
				continue;
			}
			for (u32 address = 0x1000; address < 0x1400; address += 4) {
				const struct tc_symbol *symbol =
					kind == TC_TABLE_SYMBOLS ? tc_symbol_find(copy, address) :
								   NULL;
				const struct tc_line *line =
					kind == TC_TABLE_LINES ? tc_line_find(copy, address) : NULL;

				length += symbol ? strlen(tc_symbol_name(copy, symbol)) : 0;
				for (; line; line = tc_line_caller(copy, line))
					length += strlen(tc_line_file(copy, line)) +
						  strlen(tc_line_function(copy, line));
			}
		}
	}
	assert_true(refused && length);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_linker_gives_nm_s_names),
		cmocka_unit_test(other_languages_and_machines_give_nm_s_names),
		cmocka_unit_test(a_base_other_than_zero_changes_no_name),
		scratch_test(minidebuginfo_names_static_functions),
		cmocka_unit_test(each_address_gets_its_best_name_or_none),
		cmocka_unit_test(a_stripped_function_does_not_get_its_neighbour_s_name),
		cmocka_unit_test(versions_and_ifuncs_are_listed_like_nm),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_name_that_explodes_is_cut),
		cmocka_unit_test(inlined_frames_agree_with_addr2line),
		cmocka_unit_test(lines_have_whole_paths_and_end_with_the_code),
		cmocka_unit_test(damaged_tables_are_refused_or_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
