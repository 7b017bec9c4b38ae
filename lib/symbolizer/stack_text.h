/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stack as the terminal shows it. runtime/stack/text.c lays out each frame. */
#pragma once

#include "base/buffer.h"
#include "lib/symbolizer/symbolizer.h"

enum stack_text_flag {
	/* Says which frames may be wrong, and why the stack ends early. The others add to that. */
	STACK_TEXT_REMARKS = 1 << 0,
	STACK_TEXT_EXPLAIN_UNWIND = 1 << 1,
	STACK_TEXT_MARK_KERNEL_UNWINDER = 1 << 2,
};

struct stack_text {
	const char *data; /* ends with a NUL */
	size_t size;
};

static inline enum symbolize_level level_for_style(enum tc_stack_style style)
{
	if (style == TC_STYLE_HEX)
		return SYMBOLIZE_ADDRESSES;
	return style == TC_STYLE_FILELINE ? SYMBOLIZE_SOURCE : SYMBOLIZE_FUNCTIONS;
}

/* The stack was symbolized at the style's level. The text lasts as long as the stack. */
struct stack_text stack_text(struct symbolized_stack *stack, enum tc_stack_style style, u32 flags);

/* Appends one frame, without a newline. */
void frame_text_add(struct buffer *to, const struct tc_frame_name *name, enum tc_stack_style style);
