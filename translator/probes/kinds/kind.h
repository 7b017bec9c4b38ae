/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of probe point provides. */
#pragma once

#include "translator/probes/query/query.h"

/* The first components of a point, which say where to look. resolve.c has their spellings. */
enum point_prefix {
	PREFIX_NONE = 1 << 0,
	PREFIX_KERNEL = 1 << 1,
	PREFIX_MODULE = 1 << 2,
	PREFIX_PROCESS = 1 << 3,
	PREFIX_KPROBE = 1 << 4,
	PREFIX_TASKS = 1 << 5,
	PREFIX_PERF = 1 << 6,
	PREFIX_PROCFS = 1 << 7,
	PREFIX_ABSOLUTE = 1 << 8,
	PREFIX_TARGET = 1 << 9,
	PREFIX_ANY_CODE = PREFIX_KERNEL | PREFIX_MODULE | PREFIX_PROCESS,
	NEEDS_NO_KERNEL = 1 << 10, /* no prefix: it marks a shape that --runtime=user has too */
};

struct point_shape {
	u32 prefixes;	   /* those that it may follow; 0 ends a list */
	const char *shape; /* with `$` for a string argument and `#` for a number */
	resolver *resolve; /* called for each object that the prefix names */
};

#define PROBE_KIND(name) extern const struct point_shape name##_shapes[];
#include "translator/probes/kinds/kinds.def"
#undef PROBE_KIND

/* Other kinds build on these. */
resolver resolve_function, resolve_profile;
