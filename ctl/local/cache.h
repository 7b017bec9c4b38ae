/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user's own cache, for translation without the daemon. */
#pragma once

#define CACHE_OBJECTS "objects" /* indexes, and what was compiled */
#define CACHE_MODULES "modules" /* what `stap -p4` writes without -m */

/* The path of one of those, which is made if need be; NULL if there can be none. To be freed. */
char *cache_folder_named(const char *name);
void cache_empty(const char *folder);
/* Removes the oldest files, but never the newest, until the rest take 256 MiB at most. */
void cache_prune(const char *folder);
/* --clean-cache: prunes both. */
void cache_clean(void);
