// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/stack.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int tc_stack_compare(const struct tc_stack *a, const struct tc_stack *b)
{
	if (!a || !b)
		return ORDER(!!a, !!b);

	for (u32 i = 0; i < a->data.depth && i < b->data.depth; i++)
		if (a->data.frames[i].pc != b->data.frames[i].pc)
			return ORDER(a->data.frames[i].pc, b->data.frames[i].pc);
	if (a->data.depth != b->data.depth)
		return ORDER(a->data.depth, b->data.depth);
	return ORDER(a->data.serial, b->data.serial);
}

void tc_stack_copy(const struct tc_stack *stack, struct tc_stack_data *to)
{
	const u32 depth = stack->data.depth;

	/* A handler may be setting is_relative, so the copy's own value decides. */
	*to = stack->data;
	memcpy(to->frames, stack->data.frames, depth * sizeof(struct tc_frame));
	if (likely(!READ_ONCE(to->is_relative)))
		return;
	for (u32 i = 0; i < depth; i++)
		if (tc_frame_is_movable(&to->frames[i]))
			to->frames[i].pc = to->frames[i].offset;
}

void tc_stack_write(struct tc_stack *stack, struct tc_stack_data *to)
{
	if (!stack) {
		memset(to, 0, sizeof(*to));
		return;
	}
	if (stack->data.end == TC_END_PENDING) {
		WRITE_ONCE(stack->printed, true);
		tc_stack_touch(stack);
	}
	tc_stack_copy(stack, to);
}
