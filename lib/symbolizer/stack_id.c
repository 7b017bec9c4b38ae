// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/symbolizer/stack_id.h"

#include "base/buffer.h"
#include "base/cleanup.h"

static void add_frame(struct buffer *to, const struct symbolized_frame *frame)
{
	const char *build_id = frame->object ? frame->object->build_id : NULL;

	if (to->size)
		buffer_add_text(to, " ");
	/* Code in no known object has only its run-time address to tell it from other such code. */
	if (build_id && *build_id)
		buffer_printf(to, "%s+0x%x", build_id, frame->name.object_offset);
	else
		buffer_printf(to, "?+0x%llx", frame->name.pc);
}

static void identify(struct symbolized_stack *stack)
{
	AUTO(buffer_release) struct buffer text = {};
	u64 hash = 0xcbf29ce484222325;

	for (u32 i = 0; i < stack->depth; i++)
		add_frame(&text, &stack->frames[i]);
	for (size_t i = 0; i < text.size; i++)
		hash = (hash ^ (u8)text.data[i]) * 0x100000001b3;
	stack->object_addresses = arena_strdup(stack->arena, buffer_text(&text));
	stack->id = hash;
}

const char *stack_object_addresses(struct symbolized_stack *stack)
{
	if (!stack->object_addresses)
		identify(stack);
	return stack->object_addresses;
}

u64 stack_id(struct symbolized_stack *stack)
{
	if (!stack->object_addresses)
		identify(stack);
	return stack->id;
}
