/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For tests of translator/object/. These fail the running test rather than return an error. */
#pragma once

#include "tests/unit/support/common.h"
#include "translator/object/elf/file.h"
#include "translator/object/tables/object.h"

#define OBJECTS "build/fixtures/objects/"
#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"

/* What readelf says; to be freed. */
char *readelf_build_id(const char *path);
/* What nm says, as a link-time address. */
u64 nm_address(const char *path, const char *name);

/* With its debug file. */
struct elf_file *open_with_debug_file(const char *path);

struct built {
	struct buffer blob;
	struct object_view view;
};

/* Replaces what built held. With NULL options: the real file system, no cache and no lines. */
void build_file(struct built *built, const struct object_options *options, const char *path,
		bool is_root_only);
void built_check(struct built *built);
void built_release(struct built *built);
/* "" if no symbol holds the address. */
const char *built_name(const struct built *built, u64 address);

/* An empty folder for one test. Its opener takes the folder for "/". */
struct scratch {
	char path[64];
	struct opener opener;
	unsigned int opens;
};

int scratch_setup(void **state);
int scratch_teardown(void **state);
#define scratch_test(function) \
	cmocka_unit_test_setup_teardown(function, scratch_setup, scratch_teardown)

/* Copies a file to a path inside the folder. */
void scratch_install(const struct scratch *scratch, const char *from, const char *to);
/* Copies a debug file to where its build-id, or that of another file, says. */
void scratch_install_by_id(const struct scratch *scratch, const char *from, const char *id_of);
