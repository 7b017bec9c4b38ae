/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looking a frame up in its object's tables. Safe in any context: nothing sleeps or allocates. */
#pragma once

#include "runtime/stack/text.h"
#include "runtime/tables/lines.h"
#include "runtime/tables/segment.h"
#include "runtime/tables/symbols.h"

/* What names the frames of one mapped object. Any member may be NULL. */
struct tc_name_tables {
	const char *path;
	const struct tc_segment *segments; /* they turn a file offset into an address */
	u32 segment_count;
	const struct tc_symbol_table *symbols;
	const struct tc_line_table *lines;
	bool as_stap; /* give sizes and source paths as SystemTap does */
};

/*
 * Fills in the name, with the innermost source line. is_relative is that of the frame's stack.
 * Returns whether name->object_offset is an address in the object, rather than a file offset.
 */
bool tc_name_frame(struct tc_frame_name *name, const struct tc_frame *frame, bool is_relative,
		   const struct tc_name_tables *tables);

/* Adds the symbol and the line at name->object_offset, or for a return address just before it. */
void tc_name_address(struct tc_frame_name *name, bool is_return,
		     const struct tc_name_tables *tables);
