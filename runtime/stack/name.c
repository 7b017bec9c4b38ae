// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/name.h"

void tc_name_address(struct tc_frame_name *name, bool is_return,
		     const struct tc_name_tables *tables)
{
	u32 address = name->object_offset - is_return;
	const struct tc_symbol *symbol = tc_symbol_find(tables->symbols, address);
	const struct tc_line *line = tc_line_find(tables->lines, address);

	if (symbol) {
		name->symbol = tc_symbol_name(tables->symbols, symbol);
		name->symbol_offset = name->object_offset - symbol->address;
		name->symbol_size =
			tables->as_stap ? tc_symbol_reach(tables->symbols, symbol) : symbol->size;
	}
	if (line) {
		const char *file = tables->as_stap ? tc_line_given_file(tables->lines, line) :
						     tc_line_file(tables->lines, line);

		name->file = *file ? file : NULL;
		name->line = line->number;
	}
}

bool tc_name_frame(struct tc_frame_name *name, const struct tc_frame *frame, bool is_relative,
		   const struct tc_name_tables *tables)
{
	bool has_address = frame->kind == TC_FRAME_KERNEL;

	*name = (struct tc_frame_name){ .pc = frame->pc,
					.object = tables->path,
					.object_offset = frame->offset };
	if (frame->kind == TC_FRAME_USER) {
		/* A call may be the last instruction of its segment. */
		const struct tc_segment *segment = tc_segment_find(
			tables->segments, tables->segment_count, frame->offset - frame->is_return);

		has_address = segment;
		if (segment)
			name->object_offset += segment->address - segment->start;
	}
	if (is_relative && tc_frame_is_movable(frame))
		name->pc = name->object_offset;
	if (has_address)
		tc_name_address(name, frame->is_return, tables);
	return has_address;
}
