/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The search for separate debug files. None is used unless it belongs to the very same build. */
#pragma once

#include "translator/object/elf/file.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DEBUG_FILE_REMEDY \
	"install its debug package (-dbgsym, -dbg or -debuginfo), or build it with -g"

/* Where a build's debug file belongs; to be freed. */
char *debug_file_path(const struct build_id *id);
/* Says that found is not of owner's build, and what to do. Returns -ESTALE. */
int debug_file_mismatch(const struct elf_file *found, const char *owner,
			const struct build_id *wanted, struct error *error);

/*
 * Sets file->debug if there is one by build-id or .gnu_debuglink, and adds a warning for each
 * file of another build that it meets. Searches only once, and never over the network. Call it
 * before elf_file_symbols().
 */
void debug_file_find(struct elf_file *file, const struct opener *opener);

/* What holder's .gnu_debugaltlink names; false if it has no sound one. */
bool debug_file_shared_link(struct elf_file *holder, const char **name, struct build_id *id);
/* The file that holder's .gnu_debugaltlink names; 0 and NULL if it names none. */
int debug_file_find_shared(struct elf_file *holder, const struct opener *opener,
			   struct elf_file **ret, struct error *error);

/*
 * The DWARF of the file or else of its debug file, with dwz's common file attached and a module's
 * relocations applied. Searches for the debug file if need be. -ENODATA, with the remedy, if
 * there is none. The result borrows opener.
 */
int elf_file_dwarf(struct elf_file *file, const struct opener *opener, struct elf_dwarf *ret,
		   struct error *error);
