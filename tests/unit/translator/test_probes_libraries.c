// SPDX-License-Identifier: GPL-2.0-or-later
/* The model of the dynamic linker, against the real one. */
#include "tests/unit/support/common.h"
#include "tests/unit/support/objects.h"
#include "translator/probes/binary/libraries.h"

#define FIXTURES "build/fixtures/"

/* Their real paths, sorted, a line for each. */
static const char *needed_by(struct arena *arena, const char *program, const char *library_path)
{
	string_list paths = program_needed_files(arena, &direct_opener, program, library_path);
	const char *words = "";

	VEC_FOR_EACH(path, &paths)
		words = arena_printf(arena, "%s %s", words, *path);
	return shell_output_in(arena, "realpath %s | sort", words);
}

static void a_program_needs_what_ldd_lists(void **state)
{
	static const char *const programs[] = { FIXTURES "versioned-user", FIXTURES "classes",
						"/usr/bin/objdump" };
	AUTO(arena_release) struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		assert_string_equal(needed_by(&arena, programs[i], NULL),
				    shell_output_in(&arena,
						    "realpath $(ldd %s | grep -o '/[^ ]*') | sort",
						    programs[i]));
}

/* Only the headers are read, so it is enough to write EM_AARCH64 into them. */
static void an_arm64_program_has_its_own_platform(void **state)
{
	const struct scratch *scratch = *state;
	AUTO(arena_release) struct arena arena = { 0 };
	const char *top = scratch->path;

	shell_run("mkdir %1$s/aarch64 && cp " FIXTURES "versioned-user %1$s && "
		  "cp " FIXTURES "libversioned.so %1$s/aarch64 && "
		  "for file in %1$s/versioned-user %1$s/aarch64/*; do "
		  "printf '\\267' | dd of=$file bs=1 seek=18 conv=notrunc status=none; done",
		  top);
	assert_contains(needed_by(&arena, arena_printf(&arena, "%s/versioned-user", top),
				  arena_printf(&arena, "%s/$PLATFORM", top)),
			"/aarch64/libversioned.so\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_needs_what_ldd_lists),
		scratch_test(an_arm64_program_has_its_own_platform),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
