// SPDX-License-Identifier: GPL-2.0-or-later
/* Arrays of numbers as folded stacks: plain keys, then the user's stack, then the kernel's. */
#include "base/cleanup.h"
#include "base/printable.h"
#include "lib/dump/formats.h"

struct line {
	struct dump *dump;
	struct buffer frames, kinds;
};

/* A semicolon would end the frame. */
static void add_frame(struct line *line, enum frame_kind kind, const char *name, size_t size)
{
	size_t start;

	buffer_add_text(&line->frames, line->kinds.size ? ";" : "");
	start = line->frames.size;
	buffer_add_printable(&line->frames, name, size, "");
	buffer_add_text(&line->frames, size ? "" : "[empty]");
	for (char *at = line->frames.data + start; (at = strchr(at, ';'));)
		*at = ':';
	*(char *)buffer_extend(&line->kinds, 1) = (char)kind;
}

static void add_bracketed(struct line *line, enum frame_kind kind, const char *name)
{
	AUTO(freep) char *text = *name == '[' ? xstrdup(name) : xasprintf("[%s]", name);

	add_frame(line, kind, text, strlen(text));
}

/* A stack that was cut short must not pass for one that starts there. */
static void add_stack(struct line *line, const struct tc_stack_data *stack)
{
	enum frame_kind kind = stack->flags & TC_STACK_USER ? FRAME_USER : FRAME_KERNEL;

	if (stack->end != TC_END_COMPLETE && stack->end != TC_END_FROM_TEXT &&
	    stack->end != TC_END_NO_USER && stack->end != TC_END_NO_KERNEL)
		add_bracketed(line, FRAME_KEY, "incomplete");
	for (u32 i = stack->depth; i--;) {
		struct tc_frame_name name = symbolizer_frame(&line->dump->symbolizer, stack, i);

		if (name.symbol)
			add_frame(line, kind, name.symbol, strlen(name.symbol));
		else
			add_bracketed(line, kind, name.object ? basename(name.object) : "unknown");
	}
}

/* Several lines are a backtrace that the script has made into text: "b+0xc [prog]" each. */
static void add_string(struct line *line, const char *text)
{
	const char *end = text + strlen(text);

	if (!strstr(text, "+0x") || !strchr(text, '\n'))
		return add_frame(line, FRAME_KEY, text, end - text);
	while (end > text) {
		const char *newline = memrchr(text, '\n', end - text);
		const char *start = newline ? newline + 1 : text;
		const char *offset = memmem(start, end - start, "+0x", strlen("+0x"));

		if (start < end)
			add_frame(line, FRAME_USER, start, (offset ?: end) - start);
		end = newline ?: text;
	}
}

static void add_keys(struct line *line, const struct dump_value *keys, u32 count)
{
	const struct dump_value *key;
	char number[24];

	for (key = keys; key < keys + count; key++) {
		if (key->type == 's')
			add_string(line, key->string);
		else if (key->type == 'l')
			add_frame(line, FRAME_KEY, number, sprintf(number, "%lld", key->number));
	}
	for (key = keys; key < keys + count; key++)
		if (key->type == 'k' && key->stack->flags & TC_STACK_USER)
			add_stack(line, key->stack);
	for (key = keys; key < keys + count; key++)
		if (key->type == 'k' && !(key->stack->flags & TC_STACK_USER))
			add_stack(line, key->stack);
	if (!line->kinds.size)
		add_bracketed(line, FRAME_KEY, "no stack");
}

static void line_release(struct line *line)
{
	buffer_release(&line->frames);
	buffer_release(&line->kinds);
}

void dump_fold_stack(struct dump *dump, const struct tc_stack_data *stack, struct buffer *to)
{
	AUTO(line_release) struct line line = { .dump = dump };

	add_stack(&line, stack);
	buffer_add(to, line.frames.data, line.frames.size);
}

bool dump_can_fold(const struct dump_global *global)
{
	return global->key_count && (global->layout->type == 'l' || global->layout->type == 'a');
}

static s64 weight_of(struct dump_value value, enum dump_weight weight)
{
	if (value.type == 'l')
		return value.number;
	return weight == WEIGHT_COUNT ? value.stat->count : value.stat->sum;
}

static void fold_global(struct dump *dump, const struct dump_global *global,
			enum dump_weight weight, bool shows_name, struct folded *to)
{
	AUTO(line_release) struct line line = { .dump = dump };
	u64 negative = 0;

	VEC_FOR_EACH(row, &global->rows) {
		struct dump_entry entry = dump_entry_of(dump, global, row);
		s64 amount = weight_of(entry.value, weight);

		negative += amount < 0;
		if (amount <= 0)
			continue;
		buffer_truncate(&line.frames, 0);
		buffer_truncate(&line.kinds, 0);
		if (shows_name)
			add_frame(&line, FRAME_KEY, global->name, strlen(global->name));
		add_keys(&line, entry.keys, global->key_count);
		VEC_PUSH(&to->stacks, (struct folded_stack){
					      arena_strdup(&to->arena, line.frames.data),
					      arena_strdup(&to->arena, line.kinds.data), amount });
	}
	if (negative)
		dump_add_caveat(dump, "%llu negative entries of %s are left out.", negative,
				global->name);
}

/* As strcmp(), but that the end of a frame comes before any character. */
static int compare_stacks(const void *first, const void *second)
{
	const u8 *a = (const u8 *)((const struct folded_stack *)first)->frames;
	const u8 *b = (const u8 *)((const struct folded_stack *)second)->frames;

	for (; *a && *a == *b; a++)
		b++;
	return (*a == ';' ? 1 : *a) - (*b == ';' ? 1 : *b);
}

/* Stacks that differ only in their processes' addresses, or within a function, become one. */
static void merge_equal(struct folded *folded)
{
	struct folded_stack *last = folded->stacks.items;

	if (!folded->stacks.count)
		return;
	qsort(last, folded->stacks.count, sizeof(*last), compare_stacks);
	for (size_t i = 1; i < folded->stacks.count; i++) {
		const struct folded_stack *stack = &folded->stacks.items[i];

		if (compare_stacks(last, stack))
			*++last = *stack;
		else
			last->weight += min_t(u64, stack->weight, U64_MAX - last->weight);
	}
	folded->stacks.count = last + 1 - folded->stacks.items;
}

void dump_fold(struct dump *dump, enum dump_weight weight, struct folded *ret)
{
	u32 count = 0;

	*ret = (struct folded){};
	VEC_FOR_EACH(global, &dump->globals)
		count += global->is_selected;
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected && dump_can_fold(global))
			fold_global(dump, global, weight, count > 1, ret);
	merge_equal(ret);
}

void folded_release(struct folded *folded)
{
	VEC_FREE(&folded->stacks);
	arena_release(&folded->arena);
}

void folded_write_text(const struct folded *folded, struct buffer *to)
{
	VEC_FOR_EACH(stack, &folded->stacks) {
		buffer_add_text(to, stack->frames);
		buffer_printf(to, " %llu\n", stack->weight);
	}
}
