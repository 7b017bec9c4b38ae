/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the symbolizer is told about one mapped object. */
#pragma once

#include "runtime/tables/segment.h"

/* All but the path may be missing. The tables have been checked. */
struct symbolizer_object {
	const char *path;     /* as its process saw it, a module's name, "kernel" or "[vdso]" */
	const char *build_id; /* in hex; for an object without one, the hash of its contents */
	/* These turn a user frame's file offset into an address. Kernel frames need none. */
	const struct tc_segment *segments;
	u32 segment_count;
	const struct tc_symbol_table *symbols;
	const struct tc_line_table *lines;
	const struct tc_unwind_table *unwind; /* used only by --explain-unwind */
	const char *unwind_source;	      /* likewise: ".eh_frame, .debug_frame of PATH" */
};
