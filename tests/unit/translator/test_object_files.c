// SPDX-License-Identifier: GPL-2.0-or-later
/* Debug files, keys, the disk cache, and files that are not what they should be. */
#include <dwarf.h>
#include <fcntl.h>
#include <lzma.h>

#include "tests/unit/support/objects.h"
#include "translator/files/cache.h"
#include "translator/object/locate/debug_file.h"
#include "translator/object/locate/debuginfod.h"
#include "translator/object/tables/format.h"

#define STRIPPED_DEBUG OBJECTS "spare/stripped.dbg"

static struct object_options options_in(const struct scratch *scratch)
{
	return (struct object_options){ .opener = &scratch->opener, .cache_fd = -1 };
}

static const char *static_function(const struct built *built)
{
	return built_name(built, nm_address(STRIPPED_DEBUG, "chain_hidden"));
}

static void a_debug_link_is_followed_to_each_usual_place(void **state)
{
	static const char *const places[] = {
		"/usr/lib/app/debuglink.dbg",
		"/usr/lib/app/.debug/debuglink.dbg",
		"/usr/lib/debug/usr/lib/app/debuglink.dbg",
		"/usr/lib/debug/lib/app/debuglink.dbg",
	};
	struct scratch *scratch = *state;
	struct object_options options = options_in(scratch);
	AUTO(built_release) struct built built = {};

	scratch_install(scratch, OBJECTS "debuglink", "/usr/lib/app/program");
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		scratch_install(scratch, OBJECTS "debuglink.dbg", places[i]);
		build_file(&built, &options, "/usr/lib/app/program", true);
		assert_string_equal(static_function(&built), "chain_hidden");
		assert_contains(built.view.texts[OBJECT_TEXT_SYMBOL_SOURCE], places[i]);
		assert_string_equal(built.view.texts[OBJECT_TEXT_MISSING], "");
		shell_run("rm %s/%s", scratch->path, places[i]);
	}
}

static void without_a_build_id_the_link_s_checksum_decides(void **state)
{
	struct scratch *scratch = *state;
	struct object_options options = options_in(scratch);
	AUTO(built_release) struct built built = {};
	u64 address = nm_address(OBJECTS "no_build_id.dbg", "chain_hidden");

	shell_run("cp " OBJECTS "no_build_id* %s", scratch->path);
	build_file(&built, &options, "/no_build_id", true);
	assert_string_equal(built_name(&built, address), "chain_hidden");

	shell_run("echo >>%s/no_build_id.dbg", scratch->path);
	build_file(&built, &options, "/no_build_id", true);
	assert_string_equal(built_name(&built, address), "");
	assert_contains(built.view.texts[OBJECT_TEXT_WARNINGS], "another build");
}

static void a_debug_file_of_another_build_is_refused_once(void **state)
{
	AUTO(freep) char *wanted = readelf_build_id(OBJECTS "mismatched");
	AUTO(freep) char *found = readelf_build_id(OBJECTS "mismatched.dbg");
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	AUTO(built_release) struct built built = {};
	struct scratch *scratch = *state;
	struct elf_dwarf dwarf;

	build_file(&built, NULL, OBJECTS "mismatched", true);
	const char *warning = built.view.texts[OBJECT_TEXT_WARNINGS];
	assert_ptr_equal(strchr(warning, '\n'), warning + strlen(warning) - 1);
	assert_contains(warning, OBJECTS "mismatched.dbg ");
	assert_contains(warning, OBJECTS "mismatched ");
	assert_contains(warning, wanted);
	assert_contains(warning, found);
	assert_contains(warning, "replace it");
	assert_string_equal(
		built_name(&built, nm_address(OBJECTS "mismatched.dbg", "from_other_build")), "");
	assert_string_equal(built_name(&built, nm_address(OBJECTS "mismatched.dbg", "main")),
			    "main");
	assert_non_null(built.view.unwind);

	shell_run("cp " OBJECTS "mismatched* %s", scratch->path);
	assert_int_equal(elf_file_open_path(&scratch->opener, "/mismatched", 0, &file, NULL), 0);
	debug_file_find(file, &scratch->opener);
	scratch->opens = 0;
	debug_file_find(file, &scratch->opener);
	assert_int_equal(elf_file_dwarf(file, &scratch->opener, &dwarf, NULL), -ENODATA);
	assert_int_equal(scratch->opens, 0);
	assert_int_equal(file->warnings.count, 1);
}

static void dwz_s_common_file_must_be_there_and_match(void **state)
{
	struct scratch *scratch = *state;
	struct object_options options = options_in(scratch);
	AUTO(built_release) struct built built = {};

	options.with_lines = true;
	shell_run("cp " OBJECTS "dwz " OBJECTS "dwz.dbg %s", scratch->path);
	build_file(&built, &options, "/dwz", true);
	assert_null(built.view.lines);
	assert_contains(built.view.texts[OBJECT_TEXT_MISSING], "/dwz.common");
	assert_string_equal(static_function(&built), "chain_hidden");

	scratch_install(scratch, STRIPPED_DEBUG, "/dwz.common");
	build_file(&built, &options, "/dwz", true);
	assert_null(built.view.lines);
	assert_contains(built.view.texts[OBJECT_TEXT_MISSING], "another build");

	scratch_install_by_id(scratch, OBJECTS "dwz.common", OBJECTS "dwz.common");
	build_file(&built, &options, "/dwz", true);
	assert_non_null(built.view.lines);
}

/* libdebuginfod takes a folder for a server, through a file: URL. */
static void a_fetched_debug_file_serves_later_searches(void **state)
{
	struct scratch *scratch = *state;
	AUTO(freep) char *id = readelf_build_id(OBJECTS "stripped");
	AUTO(freep) char *served = xasprintf("/server/buildid/%s/debuginfo", id);
	AUTO(freep) char *url = xasprintf("file://%s/server", scratch->path);
	AUTO(freep) char *folder = xasprintf("%s/fetched", scratch->path);
	AUTO(built_release) struct built built = {};
	struct debuginfod_opener storage;
	struct object_options options = {
		.opener = debuginfod_opener(&storage, &direct_opener, folder),
		.cache_fd = -1,
	};
	struct error error;

	build_file(&built, &options, OBJECTS "stripped", true);
	assert_true(built.view.flags & OBJECT_WANTS_DEBUG_FILE);
	assert_int_equal(debuginfod_fetch(" ", folder, &built.view.build_id, NULL), -ENOSYS);

	scratch_install(scratch, OBJECTS "mismatched.dbg", served);
	assert_int_equal(debuginfod_fetch(url, folder, &built.view.build_id, NULL), -ESTALE);
	build_file(&built, &options, OBJECTS "stripped", true);
	assert_string_equal(static_function(&built), "");

	scratch_install(scratch, STRIPPED_DEBUG, served);
	assert_succeeds(debuginfod_fetch(url, folder, &built.view.build_id, &error), &error);
	build_file(&built, &options, OBJECTS "stripped", true);
	assert_string_equal(static_function(&built), "chain_hidden");
	assert_false(built.view.flags & OBJECT_WANTS_DEBUG_FILE);
}

static bool have_one_key(const struct scratch *scratch, const char *a, bool is_a_root_only,
			 const char *b, bool is_b_root_only)
{
	struct object_options options = options_in(scratch);
	AUTO(built_release) struct built first = {};
	AUTO(built_release) struct built second = {};

	build_file(&first, &options, a, is_a_root_only);
	build_file(&second, &options, b, is_b_root_only);
	return !memcmp(&first.view.key, &second.view.key, sizeof(struct object_key));
}

static void a_build_id_is_believed_only_of_root(void **state)
{
	struct scratch *scratch = *state;

	shell_run("cd %s && cp \"$OLDPWD\"/" OBJECTS
		  "symtab a && cp a copy && strip -o stripped a && "
		  "LC_ALL=C sed s/chain_hidden/chain_forged/ a >forged",
		  scratch->path);
	assert_true(have_one_key(scratch, "/a", true, "/copy", true));
	assert_true(have_one_key(scratch, "/a", false, "/copy", false));
	assert_false(have_one_key(scratch, "/a", true, "/stripped", true));
	assert_false(have_one_key(scratch, "/a", true, "/forged", false));
	assert_false(have_one_key(scratch, "/a", false, "/forged", false));
}

static void a_debug_file_that_others_can_write_counts_by_its_contents(void **state)
{
	struct scratch *scratch = *state;
	struct object_options options = options_in(scratch);
	AUTO(built_release) struct built before = {};
	AUTO(built_release) struct built after = {};

	shell_run("cp " OBJECTS "debuglink* %s && chmod 666 %s/*.dbg", scratch->path,
		  scratch->path);
	build_file(&before, &options, "/debuglink", true);
	shell_run("LC_ALL=C sed -i s/chain_hidden/chain_forged/ %s/*.dbg", scratch->path);
	build_file(&after, &options, "/debuglink", true);
	assert_string_equal(static_function(&after), "chain_forged");
	assert_memory_not_equal(&before.view.key, &after.view.key, sizeof(struct object_key));
}

/* Replaces the cache's only entry, with a checksum that fits. */
static void rewrite_entry(const struct scratch *scratch, struct buffer *blob)
{
	AUTO(freep) char *path = shell_output("printf %%s %s/object-*", scratch->path);
	size_t start = offsetof(struct object_header, flags);

	((struct object_header *)blob->data)->checksum =
		lzma_crc32((u8 *)blob->data + start, blob->size - start, 0);
	cache_entry_save(AT_FDCWD, path, OBJECT_FORMAT_VERSION, blob);
}

static bool is_marked(const struct built *built)
{
	return built->view.texts[OBJECT_TEXT_CFI_SOURCE][0] == '!';
}

/* A mark in the entry shows whether it was used. */
static void the_cache_serves_only_sound_entries_of_this_version(void **state)
{
	static const char *const damages[] = {
		"truncate -s -8",
		"truncate -s 0",
		"LC_ALL=C sed -i s/malloc/mellon/",
	};
	struct scratch *scratch = *state;
	AUTO(closep) int cache_fd = open(scratch->path, O_RDONLY | O_CLOEXEC);
	struct object_options options = { .opener = &direct_opener, .cache_fd = cache_fd };
	AUTO(built_release) struct built marked = {};
	AUTO(built_release) struct built built = {};

	build_file(&marked, &options, LIBC, true);
	*(char *)marked.view.texts[OBJECT_TEXT_CFI_SOURCE] = '!';
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		rewrite_entry(scratch, &marked.blob);
		build_file(&built, &options, LIBC, true);
		assert_true(is_marked(&built));

		shell_run("%s %s/object-*", damages[i], scratch->path);
		build_file(&built, &options, LIBC, true);
		assert_false(is_marked(&built));
		shell_run("test $(cat %s/* | wc -c) = %zu", scratch->path,
			  2 * sizeof(u64) + built.blob.size);
	}

	((struct object_header *)marked.blob.data)->version++;
	rewrite_entry(scratch, &marked.blob);
	build_file(&built, &options, LIBC, true);
	assert_false(is_marked(&built));
}

static void installing_a_debug_file_outdates_the_cached_entry(void **state)
{
	const char *whole = OBJECTS "linked/gcc-bfd-staticpie";
	struct scratch *scratch = *state;
	AUTO(closep) int cache_fd = open(scratch->path, O_RDONLY | O_CLOEXEC);
	struct object_options options = { .opener = &scratch->opener, .cache_fd = cache_fd };
	AUTO(built_release) struct built built = {};

	shell_run("strip -o %s/program %s", scratch->path, whole);
	build_file(&built, &options, "/program", true);
	assert_string_equal(built_name(&built, nm_address(whole, "chain_hidden")), "");
	shell_run("ls %s/object-*", scratch->path);

	scratch_install_by_id(scratch, whole, whole);
	build_file(&built, &options, "/program", true);
	assert_string_equal(built_name(&built, nm_address(whole, "chain_hidden")), "chain_hidden");
	assert_null(built.view.lines);

	options.with_lines = true;
	build_file(&built, &options, "/program", true);
	assert_non_null(built.view.lines);
}

static void trimming_keeps_what_was_used_last(void **state)
{
	struct scratch *scratch = *state;
	AUTO(closep) int cache_fd = open(scratch->path, O_RDONLY | O_CLOEXEC);

	shell_run("cd %s && truncate -s 100 object-a object-b object-c other && "
		  "touch -d @1 object-b other && touch -d @2 object-c",
		  scratch->path);
	assert_int_equal(object_cache_trim(cache_fd, 250), 0);

	AUTO(freep) char *left = shell_output("ls %s", scratch->path);
	assert_string_equal(left, "object-a\nobject-c\nother\n");
}

/* Either a reason that names the file, or a blob that passes its checks. */
static int build_bytes(const struct scratch *scratch, const void *data, size_t size,
		       struct built *built, struct error *error)
{
	struct object_options options = options_in(scratch);
	AUTO(closep) int fd = fd_holding(data, size);

	options.with_lines = true;
	built_release(built);
	int err = object_from_file(&options, fd, "/suspect", false, &built->blob, error);
	if (err)
		assert_contains(error->message, "/suspect");
	else
		built_check(built);
	return err;
}

static void every_truncation_is_reported(void **state)
{
	AUTO(buffer_release) struct buffer whole = {};
	AUTO(built_release) struct built built = {};
	struct error error;

	read_whole_file(OBJECTS "debug_frame", &whole);
	for (size_t size = 0; size < whole.size; size += size < 128 ? 1 : 61)
		if (!build_bytes(*state, whole.data, size, &built, &error))
			assert_contains(built.view.texts[OBJECT_TEXT_WARNINGS],
					"/suspect is truncated");
}

static void a_file_without_section_headers_is_still_unwound_and_named(void **state)
{
	AUTO(buffer_release) struct buffer contents = {};
	AUTO(built_release) struct built whole = {};
	AUTO(built_release) struct built bare = {};
	struct error error;

	read_whole_file(OBJECTS "dynsym", &contents);
	assert_succeeds(build_bytes(*state, contents.data, contents.size, &whole, &error), &error);

	Elf64_Ehdr *header = (Elf64_Ehdr *)contents.data;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	assert_succeeds(build_bytes(*state, contents.data, contents.size, &bare, &error), &error);
	assert_string_equal(bare.view.texts[OBJECT_TEXT_WARNINGS], "");
	for (u32 address = 0; address < contents.size; address++) {
		assert_memory_equal(tc_unwind_find(bare.view.unwind, address),
				    tc_unwind_find(whole.view.unwind, address),
				    sizeof(struct tc_rule));
		assert_string_equal(built_name(&bare, address), built_name(&whole, address));
	}
	assert_non_null(bare.view.symbols);
}

/* DWARF does not require an inlined call to say where it was. */
static void an_inlined_call_without_a_position_keeps_its_frame(void **state)
{
	AUTO(elf_file_freep) struct elf_file *file = open_with_debug_file(OBJECTS "eh_frame");
	AUTO(buffer_release) struct buffer contents = {};
	AUTO(built_release) struct built built = {};
	struct error error;
	GElf_Shdr abbreviations;
	size_t unplaced = 0;

	read_whole_file(file->path, &contents);
	gelf_getshdr(elf_file_section(file, ".debug_abbrev"), &abbreviations);
	for (size_t i = 0; i < abbreviations.sh_size; i++) {
		char *code = contents.data + abbreviations.sh_offset + i;

		if (*code == DW_AT_call_file || *code == DW_AT_call_line)
			*code = DW_AT_description;
	}
	assert_succeeds(build_bytes(*state, contents.data, contents.size, &built, &error), &error);

	for (u32 address = 0; address < contents.size; address++) {
		const struct tc_line *line = tc_line_find(built.view.lines, address);

		if (line && line->depth)
			unplaced += !strcmp(tc_line_file(built.view.lines,
							 tc_line_caller(built.view.lines, line)),
					    "??");
	}
	assert_int_not_equal(unplaced, 0);
}

/* Most of a small program is padding, so the damage goes where there is something to damage. */
static void damage(u8 *bytes, size_t size, unsigned int *seed)
{
	static const u8 edges[] = { 0, 1, 0x0f, 0x7f, 0x80, 0xff };

	for (int left = 1 + rand_r(seed) % 12; left;) {
		size_t at = rand_r(seed) % (size - 8);

		if (bytes[at]) {
			bytes[at + rand_r(seed) % 8] = rand_r(seed) % 2 ?
							       edges[rand_r(seed) % sizeof(edges)] :
							       rand_r(seed);
			left--;
		}
	}
}

static void damaged_files_give_a_reason_or_sound_tables(void **state)
{
	static const char *const paths[] = {
		OBJECTS "debug_frame",	  OBJECTS "compressed", OBJECTS "minidebuginfo",
		OBJECTS "libversions.so", OBJECTS "rules.so",	OBJECTS "i386.so",
		OBJECTS "arm64.so",	  OBJECTS "cxx",	OBJECTS "debuglink",
	};
	unsigned int seed = 1, refused = 0, served = 0;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(buffer_release) struct buffer whole = {};

		read_whole_file(paths[i], &whole);
		for (int round = 0; round < 200; round++) {
			AUTO(freep) u8 *copy = xmemdup(whole.data, whole.size);
			AUTO(built_release) struct built built = {};
			struct error error;

			damage(copy, whole.size, &seed);
			*(build_bytes(*state, copy, whole.size, &built, &error) ? &refused :
										  &served) += 1;
		}
	}
	assert_true(refused && served);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_debug_link_is_followed_to_each_usual_place),
		scratch_test(without_a_build_id_the_link_s_checksum_decides),
		scratch_test(a_debug_file_of_another_build_is_refused_once),
		scratch_test(dwz_s_common_file_must_be_there_and_match),
		scratch_test(a_fetched_debug_file_serves_later_searches),
		scratch_test(a_build_id_is_believed_only_of_root),
		scratch_test(a_debug_file_that_others_can_write_counts_by_its_contents),
		scratch_test(the_cache_serves_only_sound_entries_of_this_version),
		scratch_test(installing_a_debug_file_outdates_the_cached_entry),
		scratch_test(trimming_keeps_what_was_used_last),
		scratch_test(every_truncation_is_reported),
		scratch_test(a_file_without_section_headers_is_still_unwound_and_named),
		scratch_test(an_inlined_call_without_a_position_keeps_its_frame),
		scratch_test(damaged_files_give_a_reason_or_sound_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
