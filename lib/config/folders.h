/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which files make up the configuration: precedence and drop-ins, as systemd has them. */
#pragma once

#include "lib/config/trust.h"
#include "translator/translate.h"

#define CONFIG_SUFFIX ".conf"

/* The traces.d folders, the one that takes precedence first. */
string_list config_folders(struct arena *arena);

/* Appends the paths in a folder that are not hidden, sorted. A missing folder is empty. */
int config_list_folder(int root, const char *folder, struct arena *arena, string_list *paths,
		       struct error *error);
/*
 * The configs in a subfolder, which may be "", of all the folders, sorted by file name. Of files
 * with one name, only that in the earliest folder counts.
 */
int config_list_files(int root, const string_list *folders, const char *subfolder,
		      struct arena *arena, string_list *ret, struct error *error);
