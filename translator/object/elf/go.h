/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sets the files of the Go toolchain apart. */
#pragma once

#include "translator/object/elf/file.h"

#define GO_MAX_ROOTS 8

bool is_built_by_go(struct elf_file *file);

/* Go's CFI gives every function a caller, even those at which its runtime's own walks stop. */
struct go_roots {
	struct object_address starts[GO_MAX_ROOTS];
	u32 count;
};

/* None, unless Go built the file. */
struct go_roots go_find_roots(struct elf_file *file);
/* Whether one of those functions starts at address. */
bool go_is_root(const struct go_roots *roots, struct object_address address);
