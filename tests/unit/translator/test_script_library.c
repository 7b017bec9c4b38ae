// SPDX-License-Identifier: GPL-2.0-or-later
/* The tapset is skimmed by its layout. The parser is the reference for what that must find. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "translator/script/bind/points.h"
#include "translator/script/library/library.h"
#include "translator/script/parse/parse.h"

struct fixture {
	struct translate_request request;
	struct translate_host host;
	struct translation t;
	struct buffer diagnostics;
};

static int open_library(void **state)
{
	struct fixture *f = NEW(struct fixture);

	f->host.opener = &direct_opener;
	f->host.tapset_folder = "translator/tapset";
	translation_init(&f->t, &f->request, &f->host, &f->diagnostics);
	library_open(&f->t);
	*state = f;
	return 0;
}

static int close_library(void **state)
{
	struct fixture *f = *state;

	translation_release(&f->t);
	buffer_release(&f->diagnostics);
	free(f);
	return 0;
}

static bool is_same(const struct definition *a, const struct definition *b)
{
	return a->file->text == b->file->text && a->at->offset == b->at->offset;
}

static bool is_loaded(struct translation *t, const struct definition *wanted)
{
	if (!wanted->name) {
		VEC_FOR_EACH(probe, &t->library->probes) {
			if (is_same(*probe, wanted))
				return true;
		}
		return false;
	}
	library_load(t, wanted->name, wanted->kind);
	for (const struct definition *at = wanted->name->definitions; at; at = at->next) {
		if (is_same(at, wanted))
			return true;
	}
	return false;
}

static void test_skimming_finds_every_definition(void **state)
{
	struct fixture *f = *state;
	size_t checked = 0;

	VEC_FOR_EACH(file, &f->t.library->files) {
		assert_true(tapset_read(&f->t, *file));

		/* As another file, so that its macros are not defined twice in one. */
		struct source *copy = arena_memdup(&f->t.arena, *file, sizeof(*copy));
		struct location whole = source_whole(copy);
		definition_list definitions = {};

		copy->exports_macros = false;
		parse_definitions(&f->t, &whole, &definitions);
		library_use(&f->t, *file);
		VEC_FOR_EACH(definition, &definitions) {
			if (!is_loaded(&f->t, *definition))
				fail_msg("%s:%u is not found", copy->name,
					 location_line(&f->t.arena, (*definition)->at).number);
			checked++;
		}
	}
	assert_string_equal(buffer_text(&f->diagnostics), "");
	assert_true(checked > 300);
}

static void test_only_what_is_asked_for_is_parsed(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(f->t.node_count, 0);
	library_load(&f->t, name_of(&f->t, "pid"), DEFINES_FUNCTION);
	assert_non_null(name_of(&f->t, "pid")->definitions);
	assert_null(name_of(&f->t, "tid")->definitions);
}

/* Whether a translation finds the function, and how many of the tapset's files it reads for that.
 */
static bool finds(const char *tapset, const char *cache, const char *function, size_t *ret_read)
{
	struct translate_host host = { .opener = &direct_opener,
				       .tapset_folder = tapset,
				       .cache_folder = cache };
	AUTO(buffer_release) struct buffer diagnostics = {};
	struct translate_request request = {};
	struct translation t;

	translation_init(&t, &request, &host, &diagnostics);
	library_open(&t);
	library_load(&t, name_of(&t, function), DEFINES_FUNCTION);

	bool is_found = name_of(&t, function)->definitions;
	*ret_read = 0;
	VEC_FOR_EACH(file, &t.library->files)
		*ret_read += !!(*file)->text;
	assert_string_equal(buffer_text(&diagnostics), "");
	translation_release(&t);
	return is_found;
}

static void write_file(const char *folder, const char *name, const char *text)
{
	AUTO(freep) char *path = xasprintf("%s/%s", folder, name);
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static void test_a_cached_index_spares_reading_until_a_file_changes(void **state)
{
	char folder[] = "/tmp/tracectl-tapset.XXXXXX";
	size_t files_read;

	assert_non_null(mkdtemp(folder));
	write_file(folder, "a.stp", "function first() {}\n");
	write_file(folder, "b.stp", "function second() {}\n");
	assert_true(finds(folder, folder, "second", &files_read));
	assert_int_equal(files_read, 2);
	assert_true(finds(folder, folder, "second", &files_read));
	assert_int_equal(files_read, 1);
	assert_false(finds(folder, folder, "third", &files_read));
	assert_int_equal(files_read, 0);

	write_file(folder, "a.stp", "function first() {}\nfunction third() {}\n");
	assert_true(finds(folder, folder, "third", &files_read));
	assert_int_equal(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS), 0);
}

static void test_no_function_is_defined_twice(void **state)
{
	struct fixture *f = *state;
	name_list names = library_names(&f->t, DEFINES_FUNCTION);

	VEC_FOR_EACH(name, &names) {
		library_load(&f->t, *name, DEFINES_FUNCTION);
		for (const struct definition *a = (*name)->definitions; a; a = a->next) {
			for (const struct definition *b = a->next; b; b = b->next) {
				if (a->kind == DEFINES_FUNCTION && b->kind == DEFINES_FUNCTION &&
				    !a->is_private && !b->is_private &&
				    a->parameters.count == b->parameters.count)
					fail_msg("%s is in %s and %s", a->name->text, a->file->name,
						 b->file->name);
			}
		}
	}
	assert_true(names.count > 200);
}

static void test_point_patterns(void **state)
{
	assert_true(point_name_matches("syscall.*", "syscall.read"));
	assert_false(point_name_matches("syscall.*", "syscall.read.return"));
	assert_true(point_name_matches("syscall.**", "syscall.read.return"));
	assert_true(point_name_matches("*.*ea*.return", "syscall.read.return"));
	assert_true(point_name_matches("syscall.read*", "syscall.read"));
	assert_false(point_name_matches("syscall.read", "syscall.readv"));
	assert_false(point_name_matches("syscall.readv", "syscall.read"));
	assert_false(
		point_name_matches("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b",
				   "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"));
}

#define WITH_LIBRARY(test) cmocka_unit_test_setup_teardown(test, open_library, close_library)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_LIBRARY(test_skimming_finds_every_definition),
		WITH_LIBRARY(test_only_what_is_asked_for_is_parsed),
		cmocka_unit_test(test_a_cached_index_spares_reading_until_a_file_changes),
		WITH_LIBRARY(test_no_function_is_defined_twice),
		cmocka_unit_test(test_point_patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
