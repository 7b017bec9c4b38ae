/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where to probe so that each call of a function, or each execution of a line, is one hit. A
 * compiler may have copied the code, by unrolling, peeling or jump threading, and a loop may lead
 * back to its first instruction.
 */
#pragma once

#include "translator/probes/debuginfo/functions.h"

/* A way to a probed instruction that is no new hit. */
struct back_edge {
	struct object_address address;
	u32 condition; /* as in struct instruction */
};

struct entry_point {
	struct object_address address;
	VEC(struct back_edge) back_edges;
	/* Unless 0: a jump or padding through which all new hits come, and nothing else. */
	struct object_address only_way;
	u32 view;	       /* tells apart those at one address */
	const char *no_values; /* why the variables there may be another call's; or NULL */
};

struct entry_points {
	VEC(struct entry_point) all;
	const char *why_inexact; /* why they may not be right; or NULL */
};

/* All results are in the session's arena. */

/* Of an inlined copy. There are none if all it does is call another variant of the function. */
struct entry_points entries_of_copy(struct binary *binary, struct instance *copy);
struct entry_points entries_of_line(struct binary *binary, struct instance *instance, u32 line);

struct function_start {
	struct object_address address;
	const struct symbol *symbol; /* or NULL */
	Dwarf_Die die;		     /* its addr is NULL if there is no DWARF */
};

/* The one at site, which each call of a user function reaches by straight code. */
struct entry_points entries_of_function(struct binary *binary, const struct function_start *start,
					struct object_address site);
