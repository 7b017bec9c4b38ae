/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that the dynamic linker would load, for callers that translate nothing. */
#pragma once

#include "translator/files/opener.h"
#include "translator/request/request.h"

/*
 * The program's interpreter and all libraries that it needs, by the paths that the opener was
 * given. library_path is LD_LIBRARY_PATH, or NULL. What cannot be found or read is left out.
 */
string_list program_needed_files(struct arena *arena, const struct opener *opener,
				 const char *program, const char *library_path);
