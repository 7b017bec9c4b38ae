/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libdw as the reference for compiled unwind tables. */
#pragma once

#include "base/buffer.h"
#include "translator/object/elf/file.h"

/* Counts of addresses. */
struct cfi_comparison {
	u64 agreeing;
	u64 unsupported;  /* the table says that it cannot unwind there */
	u64 beyond_libdw; /* libdw has an FDE but cannot run it */
};

/*
 * Unwinds one frame of a made-up machine both ways, wherever a row of either side begins or ends.
 * table may be empty. Adds to the counts, and returns -EINVAL for the first difference.
 */
int cfi_compare_with_libdw(const struct elf_file *file, const struct buffer *table,
			   struct cfi_comparison *counts, struct error *error);
