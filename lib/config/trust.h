/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Files that root alone could have written. Whoever may write to a folder can replace what is in
 * it, so every folder and link on the way counts too.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct trust {
	int root;    /* the folder from which paths count, and which none leaves */
	uid_t owner; /* trusted beside root */
	bool trusts_anyone;
};

/* What trusted_open() returns for a link to /dev/null, whether or not root has that device. */
#define TRUST_NULL_DEVICE (-ENXIO)

/*
 * Returns a read-only descriptor of a regular file or a folder, or a negative errno: -EPERM if
 * somebody else could have written it. As in any path, a missing part gives -ENOENT.
 */
int trusted_open(const struct trust *trust, const char *path, struct error *error);
