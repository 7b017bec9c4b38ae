// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/symbolizer/stack_json.h"

#include "base/json_string.h"

static const char *kind_name(enum tc_frame_kind kind)
{
	switch (kind) {
	case TC_FRAME_KERNEL:
		return "kernel";
	case TC_FRAME_USER:
		return "user";
	case TC_FRAME_GENERATED:
		return "generated";
	default:
		return "unknown";
	}
}

static void add_member(struct buffer *to, const char *key, const char *text)
{
	if (!text)
		return;
	buffer_printf(to, ",\"%s\":", key);
	json_add_string(to, text);
}

static void add_source(struct buffer *to, const char *file, u32 line)
{
	add_member(to, "File", file);
	if (line)
		buffer_printf(to, ",\"Line\":%u", line);
}

static void add_inlined(struct buffer *to, const struct symbolized_frame *frame)
{
	for (u32 i = 0; i < frame->inlined_count; i++) {
		const struct inlined_frame *inlined = &frame->inlined[i];

		buffer_add_text(to, i ? ",{\"Function\":" : ",\"Inlined\":[{\"Function\":");
		json_add_string(to, inlined->function ?: "??");
		add_source(to, inlined->file, inlined->line);
		buffer_add_text(to, i + 1 < frame->inlined_count ? "}" : "}]");
	}
}

static void add_frame(struct buffer *to, const struct symbolized_frame *frame)
{
	const struct tc_frame_name *name = &frame->name;

	buffer_printf(to, "{\"Kind\":\"%s\"", kind_name(frame->kind));
	add_member(to, "Function", name->symbol);
	if (name->symbol)
		buffer_printf(to, ",\"Offset\":%u", name->symbol_offset);
	add_source(to, name->file, name->line);
	add_member(to, "Object", name->object);
	if (frame->object) {
		add_member(to, "BuildId", frame->object->build_id);
		buffer_printf(to, ",\"Address\":%u", name->object_offset);
	}
	add_inlined(to, frame);
	buffer_add_text(to, "}");
}

void stack_json_add_frames(struct buffer *to, const struct symbolized_stack *stack)
{
	buffer_add_text(to, "[");
	for (u32 i = 0; i < stack->depth; i++) {
		buffer_add_text(to, i ? "," : "");
		add_frame(to, &stack->frames[i]);
	}
	buffer_add_text(to, "]");
}
