/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For code that lists folders and picks files by their names. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(DIR *, closedir)

static inline bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}
