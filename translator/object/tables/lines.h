/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the table of runtime/tables/lines.h. */
#pragma once

#include "base/buffer.h"
#include "translator/object/elf/file.h"

/* Reads every unit, so it is slow. -ENODATA if none of them has lines. */
int line_table_from_dwarf(const struct elf_dwarf *dwarf, struct buffer *table, struct error *error);

/*
 * A table that knows only these object-relative addresses, which may come in any order. It reads
 * only the units that hold one. -ENODATA if none of the addresses has a line.
 */
int line_table_for_addresses(const struct elf_dwarf *dwarf, const u32 *addresses, size_t count,
			     struct buffer *table, struct error *error);
