// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/symbolizer/stack_text.h"

#include "base/cleanup.h"
#include "lib/symbolizer/explain_unwind.h"

/* Room for a demangled name and two paths. */
#define MAX_FRAME_TEXT 16384

struct stack_layout {
	struct stack_layout *next;
	enum tc_stack_style style;
	u32 flags;
	struct stack_text text;
};

void frame_text_add(struct buffer *to, const struct tc_frame_name *name, enum tc_stack_style style)
{
	char text[MAX_FRAME_TEXT];

	buffer_add(to, text, tc_frame_text(text, sizeof(text), 0, name, style));
}

static void add_inlined(struct buffer *to, const struct symbolized_frame *frame,
			enum tc_stack_style style)
{
	struct tc_frame_name name = frame->name;

	name.is_inlined = true;
	for (u32 i = 0; i < frame->inlined_count; i++) {
		name.symbol = frame->inlined[i].function;
		name.file = frame->inlined[i].file;
		name.line = frame->inlined[i].line;
		frame_text_add(to, &name, style);
		buffer_add_text(to, "\n");
	}
}

static void add_frame_remark(struct buffer *to, const struct symbolized_frame *frame, u32 flags)
{
	if (flags & STACK_TEXT_EXPLAIN_UNWIND)
		explain_unwind_frame(to, frame);
	else if (frame->found_by == TC_FOUND_BY_FRAME_POINTER)
		buffer_add_text(to, " (frame pointer)");
	else if (frame->found_by == TC_FOUND_BY_KERNEL && flags & STACK_TEXT_MARK_KERNEL_UNWINDER)
		buffer_add_text(to, " (kernel unwinder)");
}

static void add_end_remark(struct buffer *to, const struct symbolized_stack *stack, u32 flags)
{
	bool is_whole = stack->end == TC_END_COMPLETE || stack->end == TC_END_FROM_TEXT;

	if (!is_whole || (flags & STACK_TEXT_EXPLAIN_UNWIND && stack->depth))
		buffer_printf(to, " (stack ends: %s: %s)\n", stack_end_name(stack->end),
			      stack_end_explanation(stack->end));
}

static void add_lines(struct buffer *to, const struct symbolized_stack *stack,
		      enum tc_stack_style style, u32 flags)
{
	for (u32 i = 0; i < stack->depth; i++) {
		add_inlined(to, &stack->frames[i], style);
		frame_text_add(to, &stack->frames[i].name, style);
		if (flags & STACK_TEXT_REMARKS)
			add_frame_remark(to, &stack->frames[i], flags);
		buffer_add_text(to, "\n");
	}
	if (flags & STACK_TEXT_REMARKS)
		add_end_remark(to, stack, flags);
}

static void add_addresses(struct buffer *to, const struct symbolized_stack *stack)
{
	for (u32 i = 0; i < stack->depth; i++) {
		frame_text_add(to, &stack->frames[i].name, TC_STYLE_HEX);
		buffer_add_text(to, " ");
	}
}

static struct stack_text lay_out(struct symbolized_stack *stack, enum tc_stack_style style,
				 u32 flags)
{
	struct stack_layout *layout = ARENA_NEW(stack->arena, struct stack_layout);
	AUTO(buffer_release) struct buffer text = {};

	if (style == TC_STYLE_HEX)
		add_addresses(&text, stack);
	else
		add_lines(&text, stack, style, flags);
	*layout = (struct stack_layout){
		.next = stack->layouts,
		.style = style,
		.flags = flags,
		.text = { arena_strdup(stack->arena, buffer_text(&text)), text.size },
	};
	stack->layouts = layout;
	return layout->text;
}

struct stack_text stack_text(struct symbolized_stack *stack, enum tc_stack_style style, u32 flags)
{
	for (const struct stack_layout *layout = stack->layouts; layout; layout = layout->next)
		if (layout->style == style && layout->flags == flags)
			return layout->text;
	return lay_out(stack, style, flags);
}
