/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every file that a script, an option or a traced binary names is opened through one of these. */
#pragma once

#include "base/transient.h"

struct opener {
	/* Returns a read-only descriptor of a regular file or a folder, or a negative errno. */
	int (*open)(void *arg, const char *path);
	void *arg;
};

static inline int opener_open(const struct opener *opener, const char *path)
{
	return transient_error_note(opener->open(opener->arg, path));
}

/* Opens with the calling process's own rights and working folder. */
extern const struct opener direct_opener;
/* As that does, except that neither ".." nor a link leads out of the folder root. */
int open_within(int root, const char *path);
