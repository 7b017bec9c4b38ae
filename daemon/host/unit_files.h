/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * systemd knows nothing of a unit until something refers to it. The files tell which others are
 * worth asking it about. For workers.
 */
#pragma once

#include "base/vec.h"

struct unit_file {
	const char *unit;  /* or a template */
	const char *value; /* as it is written */
};

typedef VEC(struct unit_file) unit_file_list;

/* Each assignment to the key, in a unit's file or a drop-in. With no key, each file. */
unit_file_list unit_files_find(char *const *folders, const char *key, struct arena *arena);
