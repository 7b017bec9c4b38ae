// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/symbolizer/symbolizer.h"

#include "runtime/stack/name.h"

static const struct {
	const char *name, *explanation;
} ends[] = {
#define X(id, name, explanation) { name, explanation },
	TC_STACK_ENDS(X)
#undef X
};

const char *stack_end_name(enum tc_stack_end end)
{
	return ends[end].name;
}

const char *stack_end_explanation(enum tc_stack_end end)
{
	return ends[end].explanation;
}

bool stack_end_is_truncation(enum tc_stack_end end)
{
	return end != TC_END_COMPLETE && end != TC_END_FROM_TEXT && end != TC_END_NO_USER &&
	       end != TC_END_NO_KERNEL;
}

size_t stack_data_check(const void *data, size_t size)
{
	const struct tc_stack_data *stack = data;

	if (size < sizeof(*stack) || stack->depth > TC_MAX_DEPTH || stack->end >= TC_END_COUNT)
		return 0;
	return stack_data_size(stack) <= size ? stack_data_size(stack) : 0;
}

static bool enters_object(const struct tc_stack_data *stack, u32 index)
{
	return !index || tc_frame_mapped_object(&stack->frames[index]) !=
				 tc_frame_mapped_object(&stack->frames[index - 1]);
}

static int find_object(const struct symbolizer *symbolizer, const struct tc_frame *frame,
		       enum symbolize_level level, struct symbolizer_object *ret)
{
	u32 id = tc_frame_mapped_object(frame);

	*ret = (struct symbolizer_object){};
	if (id == TC_MAPPED_OBJECT_NONE || level == SYMBOLIZE_ADDRESSES || !symbolizer->find_object)
		return -ENOENT;
	return symbolizer->find_object(symbolizer->arg, id, level == SYMBOLIZE_SOURCE, ret);
}

bool symbolizer_is_ready(const struct symbolizer *symbolizer, const struct tc_stack_data *stack,
			 enum symbolize_level level)
{
	struct symbolizer_object object;
	bool is_ready = true;

	/* Go on after the first that is missing, so that they load side by side. */
	for (u32 i = 0; i < stack->depth; i++)
		if (enters_object(stack, i) &&
		    find_object(symbolizer, &stack->frames[i], level, &object) == -EAGAIN)
			is_ready = false;
	return is_ready;
}

static const char *null_if_empty(const char *text)
{
	return *text ? text : NULL;
}

static const char *file_of(const struct tc_name_tables *tables, const struct tc_line *line)
{
	return null_if_empty(tables->as_stap ? tc_line_given_file(tables->lines, line) :
					       tc_line_file(tables->lines, line));
}

static void add_inlined(struct symbolized_frame *frame, const struct tc_name_tables *tables,
			struct arena *arena)
{
	const struct tc_line_table *lines = tables->lines;
	const struct tc_line *line =
		tc_line_find(lines, frame->name.object_offset - frame->is_return);
	struct inlined_frame *inlined;

	if (!line || !line->depth)
		return;
	frame->inlined_count = line->depth;
	frame->inlined = inlined = arena_alloc(arena, frame->inlined_count * sizeof(*inlined));
	for (u32 i = 0; i < frame->inlined_count; i++, line = tc_line_caller(lines, line))
		inlined[i] = (struct inlined_frame){
			.function = null_if_empty(tc_line_function(lines, line)),
			.file = file_of(tables, line),
			.line = line->number,
		};
	frame->name.file = file_of(tables, line);
	frame->name.line = line->number;
}

/* object may be NULL. */
static struct symbolized_frame symbolize_frame(const struct symbolizer *symbolizer,
					       const struct symbolized_stack *stack,
					       const struct tc_frame *frame,
					       const struct symbolizer_object *object)
{
	struct symbolized_frame result = { .kind = frame->kind,
					   .found_by = frame->found_by,
					   .is_return = frame->is_return };
	struct tc_name_tables tables = {};

	if (object)
		tables = (struct tc_name_tables){
			.path = object->path,
			.segments = object->segments,
			.segment_count = object->segment_count,
			.symbols = object->symbols,
			.lines = stack->level == SYMBOLIZE_SOURCE ? object->lines : NULL,
			.as_stap = symbolizer->as_stap,
		};
	if (tc_name_frame(&result.name, frame, stack->is_relative, &tables)) {
		result.object = object;
		add_inlined(&result, &tables, stack->arena);
	}
	return result;
}

struct symbolized_stack *symbolize(const struct symbolizer *symbolizer,
				   const struct tc_stack_data *stack, enum symbolize_level level,
				   struct arena *arena)
{
	struct symbolized_frame *frames = arena_alloc(arena, stack->depth * sizeof(*frames));
	struct symbolized_stack *result = ARENA_NEW(arena, struct symbolized_stack);
	const struct symbolizer_object *object = NULL;

	*result = (struct symbolized_stack){ .frames = frames,
					     .depth = stack->depth,
					     .end = stack->end,
					     .level = level,
					     .is_relative = stack->is_relative,
					     .arena = arena };
	for (u32 i = 0; i < stack->depth; i++) {
		struct symbolizer_object found;

		if (enters_object(stack, i))
			object = find_object(symbolizer, &stack->frames[i], level, &found) ?
					 NULL :
					 arena_memdup(arena, &found, sizeof(found));
		frames[i] = symbolize_frame(symbolizer, result, &stack->frames[i], object);
	}
	return result;
}
