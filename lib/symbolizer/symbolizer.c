// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/tables/lines.h"
#include "runtime/tables/symbols.h"

#include "lib/symbolizer/explain_unwind.h"
#include "lib/symbolizer/symbolizer.h"

/* Room for a demangled name and two paths. */
#define MAX_FRAME_TEXT 16384

/* A frame and where it lies. */
struct located {
	const struct tc_frame *frame;
	struct symbolizer_object mapped;
	bool has_object;
	bool has_address; /* otherwise address is the file offset, and the tables are of no use */
	u32 address;
	u32 lookup; /* the address of an instruction that belongs to the frame */
};

struct named_stack {
	const struct tc_stack_data *data;
	enum tc_stack_style style;
	struct sink_stack named; /* with remarks */
	struct sink_stack plain; /* without */
};

static const struct {
	const char *word, *explanation;
} ends[] = {
#define X(name, word, explanation) { word, explanation },
	TC_STACK_ENDS(X)
#undef X
};

static size_t size_of(const struct tc_stack_data *stack)
{
	return sizeof(*stack) + stack->depth * sizeof(struct tc_frame);
}

size_t stack_data_check(const void *data, size_t size)
{
	const struct tc_stack_data *stack = data;

	if (size < sizeof(*stack) || stack->depth > TC_MAX_DEPTH || stack->end >= TC_END_COUNT)
		return 0;
	return size_of(stack) <= size ? size_of(stack) : 0;
}

static void free_finished(void *value)
{
	buffer_release(value);
	free(value);
}

/* The stack's finished twin, or the stack itself if it has none. NULL while that is undecided. */
static const struct tc_stack_data *whole_stack(struct symbolizer *symbolizer,
					       const struct tc_stack_data *stack)
{
	const struct output_host *host = &symbolizer->config->host;
	struct buffer *whole;

	if (stack->end != TC_END_PENDING || !host->finish_stack)
		return stack;

	whole = table_get(&symbolizer->finished, &stack->serial, sizeof(stack->serial));
	if (!whole) {
		int err;

		whole = NEW(struct buffer);
		err = host->finish_stack(host->arg, stack->serial, whole);
		if (err == -EAGAIN) {
			free_finished(whole);
			return NULL;
		}
		if (err)
			buffer_release(whole);
		table_put(&symbolizer->finished, &stack->serial, sizeof(stack->serial), whole);
	}
	return stack_data_check(whole->data, whole->size) ? (const void *)whole->data : stack;
}

static bool starts_run(const struct tc_stack_data *stack, u32 i)
{
	return !i || tc_frame_mapped_object(&stack->frames[i]) !=
			     tc_frame_mapped_object(&stack->frames[i - 1]);
}

static int find_object(const struct symbolizer *symbolizer, const struct tc_frame *frame,
		       enum tc_stack_style style, struct symbolizer_object *ret)
{
	const struct output_host *host = &symbolizer->config->host;
	u32 mapped = tc_frame_mapped_object(frame);

	*ret = (struct symbolizer_object){};
	if (mapped == TC_MAPPED_OBJECT_NONE || !host->find_object)
		return -ENOENT;
	return host->find_object(host->arg, mapped, style == TC_STYLE_FILELINE, ret);
}

static struct named_stack **recent_entry(struct symbolizer *symbolizer,
					 const struct tc_stack_data *stack)
{
	u64 hash = 0;

	for (u32 i = 0; i < stack->depth; i++)
		hash = hash * 3 + stack->frames[i].pc;
	return &symbolizer->recent[(hash * 0x9e3779b97f4a7c15 >> 32) % RECENT_STACKS];
}

/* After NULL, namer->key holds the stack's key. */
static struct named_stack *find_named(struct symbolizer *symbolizer,
				      const struct tc_stack_data *stack, enum tc_stack_style style)
{
	struct named_stack **recent = recent_entry(symbolizer, stack);

	if (*recent && (*recent)->style == style && (*recent)->data->depth == stack->depth &&
	    memcmp((*recent)->data, stack, size_of(stack)) == 0)
		return *recent;

	buffer_truncate(&symbolizer->key, 0);
	buffer_add(&symbolizer->key, &style, sizeof(style));
	buffer_add(&symbolizer->key, stack, size_of(stack));
	return *recent = table_get(&symbolizer->named, symbolizer->key.data, symbolizer->key.size);
}

bool symbolizer_is_ready(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
			 enum tc_stack_style style)
{
	struct symbolizer_object mapped;
	bool is_ready = true;

	stack = whole_stack(symbolizer, stack);
	if (!stack)
		return false;
	if (find_named(symbolizer, stack, style))
		return true;

	/* Every place is asked for, so that the host can load them side by side. */
	for (u32 i = 0; i < stack->depth && style != TC_STYLE_HEX; i++)
		if (starts_run(stack, i) &&
		    find_object(symbolizer, &stack->frames[i], style, &mapped) == -EAGAIN)
			is_ready = false;
	return is_ready;
}

static void find_address(struct located *at, bool is_user)
{
	const struct tc_frame *frame = at->frame;

	at->address = frame->offset;
	at->has_address = at->has_object;
	if (at->has_object && is_user) {
		/* A call may be the last instruction of its segment. */
		const struct tc_segment *segment =
			tc_segment_find(at->mapped.segments, at->mapped.segment_count,
					frame->offset - frame->is_return);

		at->has_address = segment;
		if (segment)
			at->address = segment->address + (frame->offset - segment->start);
	}
	at->lookup = at->address - frame->is_return;
}

static void add_text(struct symbolizer *symbolizer, const struct tc_frame_name *name,
		     enum tc_stack_style style)
{
	char text[MAX_FRAME_TEXT];

	buffer_add(&symbolizer->text, text, tc_frame_text(text, sizeof(text), 0, name, style));
}

/* Adds a line for each call inlined at the frame, and gives name its own source position. */
static void add_inlined(struct symbolizer *symbolizer, const struct located *at,
			struct tc_frame_name *name)
{
	const struct tc_line_table *table = at->mapped.lines;

	for (const struct tc_line *line = tc_line_find(table, at->lookup); line;
	     line = tc_line_caller(table, line)) {
		const char *file = symbolizer->config->names_as_stap ?
					   tc_line_given_file(table, line) :
					   tc_line_file(table, line);
		const char *function = tc_line_function(table, line);
		struct tc_frame_name inlined;

		name->file = *file ? file : NULL;
		name->line = line->number;
		if (!tc_line_caller(table, line))
			break;

		inlined = *name;
		inlined.symbol = *function ? function : NULL;
		inlined.is_inlined = true;
		add_text(symbolizer, &inlined, TC_STYLE_FILELINE);
		buffer_add_text(&symbolizer->text, "\n");
	}
}

static struct tc_frame_name name_frame(const struct symbolizer *symbolizer,
				       const struct located *at)
{
	const struct tc_symbol *symbol =
		at->has_address ? tc_symbol_find(at->mapped.symbols, at->lookup) : NULL;
	struct tc_frame_name name = {
		.pc = at->frame->pc,
		.object = at->has_object ? at->mapped.path : NULL,
		.object_offset = at->address,
	};

	if (symbol) {
		name.symbol = tc_symbol_name(at->mapped.symbols, symbol);
		name.symbol_offset = at->address - symbol->address;
		name.symbol_size = symbolizer->config->names_as_stap ?
					   tc_symbol_reach(at->mapped.symbols, symbol) :
					   symbol->size;
	}
	return name;
}

struct tc_frame_name symbolizer_frame(const struct symbolizer *symbolizer,
				      const struct tc_stack_data *stack, u32 index)
{
	struct located at = { .frame = &stack->frames[index] };

	at.has_object = !find_object(symbolizer, at.frame, TC_STYLE_NAME, &at.mapped);
	find_address(&at, stack->flags & TC_STACK_USER);
	return name_frame(symbolizer, &at);
}

static void add_frame(struct symbolizer *symbolizer, const struct located *at,
		      enum tc_stack_style style)
{
	struct tc_frame_name name = name_frame(symbolizer, at);

	if (style == TC_STYLE_FILELINE && at->has_address)
		add_inlined(symbolizer, at, &name);
	add_text(symbolizer, &name, style);
}

static void add_frame_remark(struct symbolizer *symbolizer, const struct located *at)
{
	if (symbolizer->config->explain_unwind)
		explain_unwind_frame(&symbolizer->text, at->frame,
				     at->has_address ? &at->mapped : NULL, at->lookup);
	else if (at->frame->found_by == TC_FOUND_BY_FRAME_POINTER)
		buffer_add_text(&symbolizer->text, " (frame pointer)");
	else if (at->frame->found_by == TC_FOUND_BY_KERNEL &&
		 symbolizer->config->marks_kernel_unwinder)
		buffer_add_text(&symbolizer->text, " (kernel unwinder)");
}

static void add_end_remark(struct symbolizer *symbolizer, const struct tc_stack_data *stack)
{
	bool is_cut = stack->end != TC_END_COMPLETE && stack->end != TC_END_FROM_TEXT;

	if (is_cut || (symbolizer->config->explain_unwind && stack->depth))
		buffer_printf(&symbolizer->text, " (stack ends: %s: %s)\n", ends[stack->end].word,
			      ends[stack->end].explanation);
}

static void add_identity(struct buffer *to, const struct located *at)
{
	const char *build_id = at->has_address ? at->mapped.build_id : NULL;

	if (to->size)
		buffer_add_text(to, " ");
	/* Code in no known object has only its run-time address to tell it from other such code. */
	if (build_id && *build_id)
		buffer_printf(to, "%s+0x%x", build_id, at->address);
	else
		buffer_printf(to, "?+0x%llx", at->frame->pc);
}

/* FNV-1a. Stack ids are compared across hosts and versions, so this must never change. */
static u64 stack_id(const struct buffer *frames)
{
	u64 hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < frames->size; i++)
		hash = (hash ^ (u8)frames->data[i]) * 0x100000001b3;
	return hash;
}

static struct sink_stack name_stack(struct symbolizer *symbolizer,
				    const struct tc_stack_data *stack, enum tc_stack_style style,
				    bool with_remarks)
{
	struct located at = {};

	buffer_truncate(&symbolizer->text, 0);
	buffer_truncate(&symbolizer->frames, 0);
	for (u32 i = 0; i < stack->depth; i++) {
		at.frame = &stack->frames[i];
		if (style != TC_STYLE_HEX && starts_run(stack, i))
			at.has_object = !find_object(symbolizer, at.frame, style, &at.mapped);
		find_address(&at, stack->flags & TC_STACK_USER);
		add_identity(&symbolizer->frames, &at);

		add_frame(symbolizer, &at, style);
		if (with_remarks && style != TC_STYLE_HEX)
			add_frame_remark(symbolizer, &at);
		buffer_add_text(&symbolizer->text, style == TC_STYLE_HEX ? " " : "\n");
	}
	if (with_remarks && style != TC_STYLE_HEX)
		add_end_remark(symbolizer, stack);

	return (struct sink_stack){
		.text = arena_strdup(&symbolizer->arena, buffer_text(&symbolizer->text)),
		.text_size = symbolizer->text.size,
		.frames = arena_strdup(&symbolizer->arena, buffer_text(&symbolizer->frames)),
		.id = stack_id(&symbolizer->frames),
		.depth = stack->depth,
		.end = ends[stack->end].word,
	};
}

struct sink_stack symbolizer_name(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
				  enum tc_stack_style style, bool with_remarks)
{
	struct named_stack *known;
	struct sink_stack *result;

	stack = whole_stack(symbolizer, stack) ?: stack;
	known = find_named(symbolizer, stack, style);
	if (!known) {
		known = ARENA_NEW(&symbolizer->arena, struct named_stack);
		known->data = arena_memdup(&symbolizer->arena, stack, size_of(stack));
		known->style = style;
		table_put(&symbolizer->named, symbolizer->key.data, symbolizer->key.size, known);
	}

	result = with_remarks ? &known->named : &known->plain;
	if (!result->text)
		*result = name_stack(symbolizer, stack, style, with_remarks);
	return *result;
}

enum tc_stack_end symbolizer_end(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
				 const char **ret_explanation)
{
	stack = whole_stack(symbolizer, stack) ?: stack;
	*ret_explanation = ends[stack->end].explanation;
	return stack->end;
}

void symbolizer_end_drain(struct symbolizer *symbolizer)
{
	table_release(&symbolizer->named, NULL);
	arena_release(&symbolizer->arena);
	memset(symbolizer->recent, 0, sizeof(symbolizer->recent));
}

void symbolizer_end_hit(struct symbolizer *symbolizer)
{
	if (symbolizer->finished.count)
		table_release(&symbolizer->finished, free_finished);
}

void symbolizer_release(struct symbolizer *symbolizer)
{
	table_release(&symbolizer->finished, free_finished);
	buffer_release(&symbolizer->text);
	buffer_release(&symbolizer->frames);
	buffer_release(&symbolizer->key);
	symbolizer_end_drain(symbolizer);
}
