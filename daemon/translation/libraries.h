/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files that a program will map, so that their tables can be loaded before it runs. A miss
 * costs only that head start. This parses ELF, so it is for workers.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/table.h"
#include "base/vec.h"
#include "translator/files/opener.h"

/* Zeroed but for the first two fields. Names that do not open as ELF files are left out. */
struct libraries {
	const struct opener *opener;
	const char *path;	 /* LD_LIBRARY_PATH, or NULL */
	VEC(const char *) files; /* as they were given to the opener */

	struct arena arena;
	struct table seen;
};

void libraries_add_file(struct libraries *list, const char *name);
/* With its interpreter and all that it needs, found as ld.so(8) would. */
void libraries_add_program(struct libraries *list, const char *name);
/* What a process has mapped as code. */
void libraries_add_mapped(struct libraries *list, pid_t pid);
