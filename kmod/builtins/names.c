// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins that give a script the names of addresses, from the tables in the module. */
#include "kmod/builtins/address_space.h"
#include "kmod/unwind/stacks.h"
#include "runtime/exec/host.h"
#include "runtime/stack/name.h"

/* Under RCU, for as long as they are used. The binding may be NULL. */
static struct tc_name_tables tables_of(const struct mapped_object *mapped,
				       const struct binding *binding, s64 style)
{
	if (!binding)
		return (struct tc_name_tables){ .path = mapped->path };
	return (struct tc_name_tables){
		.path = mapped->path,
		.segments = binding->segments,
		.segment_count = binding->segment_count,
		.symbols = object_table(binding->object, TC_TABLE_SYMBOLS),
		.lines = object_table(binding->object, TC_TABLE_LINES),
		.as_stap = style & TC_STYLE_AS_STAP,
	};
}

/* Under RCU, for as long as the name is used. */
static struct tc_frame_name name_frame(struct tc_context *context, const struct tc_frame *frame,
				       bool is_relative, s64 style)
{
	const struct mapped_object *mapped = mapped_object_peek(tc_frame_mapped_object(frame));
	const struct binding *binding = mapped ? mapped_object_binding(mapped) : NULL;
	struct tc_name_tables tables = {};
	struct tc_frame_name name;

	assert_in_rcu();
	if (mapped)
		tables = tables_of(mapped, binding, style);
	if (mapped && !binding)
		atomic64_inc(&stacks_of(slot_of_context(context))->early_reads);
	tc_name_frame(&name, frame, is_relative, &tables);
	return name;
}

static enum tc_stack_style checked_style(u64 style)
{
	style &= ~(u64)TC_STYLE_AS_STAP;
	return style < TC_STYLE_COUNT ? style : TC_STYLE_HEX;
}

/* Only whole frames: half an address would be a wrong one. */
static void stack_text(struct tc_context *context, char *result, struct tc_stack *stack, s64 asked)
{
	enum tc_stack_style style = checked_style(asked);
	const struct tc_stack_data *data = read_stack_data(context, stack);
	bool is_relative = READ_ONCE(data->is_relative);
	size_t length = 0;

	rcu_read_lock();
	for (u32 i = 0; i < data->depth; i++) {
		struct tc_frame_name name = { .pc = data->frames[i].pc };
		size_t longer;

		if (style != TC_STYLE_HEX)
			name = name_frame(context, &data->frames[i], is_relative, asked);
		longer = tc_stack_text_add(result, context->string_size, length, &name, style);
		if (i > 0 && longer == context->string_size - 1)
			break;
		length = longer;
	}
	rcu_read_unlock();
	result[length] = '\0';
}

void tc_builtin_stack_hex(struct tc_context *context, char *result, struct tc_stack *stack)
{
	stack_text(context, result, stack, TC_STYLE_HEX);
}

void tc_builtin_kernel_stack_text(struct tc_context *context, char *result, struct tc_stack *stack,
				  s64 style)
{
	stack_text(context, result, stack, style);
}

void tc_builtin_user_stack_text(struct tc_context *context, char *result, struct tc_stack *stack,
				s64 style)
{
	stack_text(context, result, stack, style);
}

void tc_builtin_kernel_stack_source(struct tc_context *context, char *result,
				    struct tc_stack *stack)
{
	stack_text(context, result, stack, TC_STYLE_FILELINE);
}

void tc_builtin_user_stack_source(struct tc_context *context, char *result, struct tc_stack *stack)
{
	stack_text(context, result, stack, TC_STYLE_FILELINE);
}

/*
 * Only code mappings are known. Data follows its object's code, so it is looked for in the object
 * of the nearest code below, if a symbol of that object reaches so far.
 */
static void name_user_data(struct tc_frame_name *name, const struct ranges *ranges, s64 style)
{
	const struct code_range *range = ranges_find_below(ranges, name->pc);
	const struct binding *binding =
		range && range->mapped ? mapped_object_binding(range->mapped) : NULL;
	const struct tc_segment *code = NULL;
	struct tc_name_tables tables;
	u64 address;

	for (u32 i = 0; binding && i < binding->segment_count; i++)
		if (binding->segments[i].flags & TC_SEGMENT_CODE &&
		    binding->segments[i].start < range->end - range->bias)
			code = &binding->segments[i];
	if (!code)
		return;
	address = name->pc - range->bias - code->start + code->address;
	if (address > U32_MAX)
		return;

	name->object_offset = address;
	tables = tables_of(range->mapped, binding, style);
	tc_name_address(name, false, &tables);
	if (name->symbol)
		name->object = range->mapped->path;
}

/* In TC_STYLE_HEX, the address within its object. */
static void address_text(struct tc_context *context, char *result, u64 address, s64 style,
			 bool is_user)
{
	const struct ranges *ranges;
	struct tc_frame_name name;
	struct tc_frame frame;

	rcu_read_lock();
	ranges = script_ranges(context, is_user);
	frame = ranges_frame(ranges, address, false, TC_FOUND_BY_SCRIPT);
	name = name_frame(context, &frame, false, style);
	if (is_user && frame.kind != TC_FRAME_USER)
		name_user_data(&name, ranges, style);
	if (style == TC_STYLE_HEX)
		name.pc = name.object_offset;
	tc_frame_text(result, context->string_size, 0, &name, checked_style(style));
	rcu_read_unlock();
}

/* The *_source ones differ in having the daemon send line tables. */
void tc_builtin_kernel_name(struct tc_context *context, char *result, s64 address, s64 style)
{
	address_text(context, result, address, style, false);
}

void tc_builtin_kernel_source(struct tc_context *context, char *result, s64 address, s64 style)
{
	address_text(context, result, address, style, false);
}

void tc_builtin_user_name(struct tc_context *context, char *result, s64 address, s64 style)
{
	address_text(context, result, address, style, true);
}

void tc_builtin_user_source(struct tc_context *context, char *result, s64 address, s64 style)
{
	address_text(context, result, address, style, true);
}
