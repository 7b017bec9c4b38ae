/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiles all the CFI of an object into one unwind table. */
#pragma once

#include "base/buffer.h"
#include "translator/object/cfi/value.h"
#include "translator/object/elf/file.h"

/* A zeroed struct is empty. */
struct cfi_result {
	struct buffer table;		       /* empty if there is no CFI */
	struct buffer sources;		       /* for the user: the sections that it came from */
	struct spans functions;		       /* what each FDE covers */
	u64 inexpressible[CFI_OBSTACLE_COUNT]; /* rows */
};

/*
 * Where sections overlap, .eh_frame counts before .debug_frame and the file before its debug
 * file. A section or an entry that cannot be read adds a warning to file, and the rest still
 * serves.
 */
void cfi_compile(struct elf_file *file, struct cfi_result *result);
void cfi_result_release(struct cfi_result *result);

const char *cfi_obstacle_text(enum cfi_obstacle obstacle);
