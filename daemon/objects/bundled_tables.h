/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tables that came in bundle files. They stay, as a debug file from a server does: a program may
 * start long after its trace. All of this is for workers, and folder is folders.fetched.
 */
#pragma once

#include "translator/bundle/file.h"

/* Returns false if they are of another version, or cannot be stored. */
bool bundled_tables_keep(int folder, const struct bundle_tables *tables);
/* Removes the oldest beyond the limit on their size. */
void bundled_tables_trim(int folder);
/* Replaces a blob that lacks debug info by a bundle's, if one has come. */
void bundled_tables_improve(int folder, struct buffer *blob);
