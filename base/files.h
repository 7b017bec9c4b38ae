/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For code that lists folders, picks files by their names, and reads them line by line. */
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

/* Splits off the next line of *text in place, or returns NULL at the end. */
static inline char *next_line(char **text)
{
	return *text && **text ? strsep(text, "\n") : NULL;
}
