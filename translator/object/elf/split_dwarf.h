/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Split DWARF: a skeleton unit in the program stands for a whole one in a .dwo or .dwp file. */
#pragma once

#include "base/buffer.h"
#include "translator/object/elf/file.h"

/*
 * Replaces the DIE of a skeleton unit by that of its split unit, and leaves any other as it is. So
 * it does if that cannot be read; it then adds a warning to the program, once, and returns why.
 */
const char *split_dwarf_resolve(const struct elf_dwarf *dwarf, Dwarf_Die *die);
/* Whether that has ever failed. */
bool split_dwarf_is_incomplete(const struct elf_dwarf *dwarf);
void split_dwarf_free(struct split_dwarf *split);

/* dwarf_package.c */

enum dwo_section {
	DWO_INFO,
	DWO_TYPES,
	DWO_ABBREV,
	DWO_LOC,
	DWO_LOCLISTS,
	DWO_RNGLISTS,
	DWO_STR_OFFSETS,
	DWO_STR,
	DWO_SECTION_COUNT
};

extern const char *const dwo_section_names[DWO_SECTION_COUNT];

/* Appends a unit's part of each section of a .dwp file. False unless that has the unit whole. */
bool dwarf_package_extract(struct elf_file *package, u64 id, struct buffer to[DWO_SECTION_COUNT]);
