/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The types of user headers, for @cast. The translator asks for a file with a name such as
 * "<sys/time.h>", and gets an object with those headers' DWARF. Only the client runs a compiler.
 */
#pragma once

#include "translator/request/target_system.h"

struct header_opener {
	struct opener opener;
	const struct opener *inner;	    /* for every other name */
	const struct target_system *system; /* or NULL for ours */
};

/* Its errors for headers: -ENOEXEC if there is no compiler, and -EINVAL if that has failed. */
const struct opener *header_opener(struct header_opener *self, const struct opener *inner,
				   const struct target_system *system);
