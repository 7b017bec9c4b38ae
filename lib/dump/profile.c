// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dump/profile.h"

#include "base/cleanup.h"
#include "base/printable.h"

struct builder {
	const struct dump *dump;
	enum symbolize_level level;
	struct profile *profile;
	VEC(const struct profile_frame *) path;
	struct buffer key;
};

static void builder_release(struct builder *builder)
{
	VEC_FREE(&builder->path);
	buffer_release(&builder->key);
}

/* A profile has few names and many paths, so each frame is stored once. */
static void add_frame(struct builder *builder, enum profile_frame_kind kind, bool is_inlined,
		      const char *name, size_t size)
{
	struct profile *profile = builder->profile;
	struct buffer *key = &builder->key;
	struct profile_frame *frame;

	buffer_truncate(key, 0);
	buffer_add(key, (u8[]){ kind, is_inlined }, 2);
	buffer_add(key, name, size);
	frame = table_get(&profile->frames, key->data, key->size);
	if (!frame) {
		AUTO(buffer_release) struct buffer text = {};

		buffer_add_printable(&text, name, size, "");
		frame = ARENA_NEW(&profile->arena, struct profile_frame);
		frame->name = size ? arena_strdup(&profile->arena, text.data) : "[empty]";
		frame->kind = kind;
		frame->is_inlined = is_inlined;
		table_put(&profile->frames, key->data, key->size, frame);
	}
	VEC_PUSH(&builder->path, frame);
}

static void add_named(struct builder *builder, enum profile_frame_kind kind, const char *name)
{
	add_frame(builder, kind, false, name, strlen(name));
}

static void add_function(struct builder *builder, enum profile_frame_kind kind,
			 const struct symbolized_frame *frame)
{
	if (frame->name.symbol) {
		add_named(builder, kind, frame->name.symbol);
	} else {
		const char *object = frame->name.object ? basename(frame->name.object) : "unknown";
		AUTO(freep) char *bracketed = *object == '[' ? NULL : xasprintf("[%s]", object);

		add_named(builder, kind, bracketed ?: object);
	}
	for (u32 i = frame->inlined_count; i--;) {
		const char *name = frame->inlined[i].function ?: "??";

		add_frame(builder, kind, true, name, strlen(name));
	}
}

static void add_stack(struct builder *builder, const struct tc_stack_data *data)
{
	AUTO(arena_release) struct arena arena = {};
	const struct symbolized_stack *stack =
		symbolize(&builder->dump->symbolizer, data, builder->level, &arena);

	/* A stack that was cut short must not pass for one that starts there. */
	if (stack_end_is_truncation(stack->end))
		add_named(builder, PROFILE_KEY, "[incomplete]");
	for (u32 i = stack->depth; i--;)
		add_function(builder, data->flags & TC_STACK_USER ? PROFILE_USER : PROFILE_KERNEL,
			     &stack->frames[i]);
}

/*
 * A script can turn a backtrace into a string of its own making, and then only the text is left:
 * lines such as "b+0xc [prog]", from the leaf up.
 */
static void add_string(struct builder *builder, const char *text)
{
	const char *end = text + strlen(text);

	if (!strstr(text, "+0x") || !strchr(text, '\n'))
		return add_named(builder, PROFILE_KEY, text);
	while (end > text) {
		const char *newline = memrchr(text, '\n', end - text);
		const char *start = newline ? newline + 1 : text;
		const char *offset = memmem(start, end - start, "+0x", strlen("+0x"));

		if (start < end)
			add_frame(builder, PROFILE_USER, false, start, (offset ?: end) - start);
		end = newline ?: text;
	}
}

static void add_keys(struct builder *builder, const struct dump_value *keys, u32 count)
{
	const struct dump_value *key;
	char number[24];

	for (key = keys; key < keys + count; key++) {
		if (key->type == 's')
			add_string(builder, key->string);
		else if (key->type == 'l')
			add_frame(builder, PROFILE_KEY, false, number,
				  sprintf(number, "%lld", key->number));
	}
	for (key = keys; key < keys + count; key++)
		if (key->type == 'k' && key->stack->flags & TC_STACK_USER)
			add_stack(builder, key->stack);
	for (key = keys; key < keys + count; key++)
		if (key->type == 'k' && !(key->stack->flags & TC_STACK_USER))
			add_stack(builder, key->stack);
	if (!builder->path.count)
		add_named(builder, PROFILE_KEY, "[no stack]");
}

static void end_path(struct builder *builder, u64 weight)
{
	struct profile *profile = builder->profile;
	struct profile_path path = { .depth = builder->path.count, .weight = weight };

	path.frames = arena_memdup(&profile->arena, builder->path.items,
				   path.depth * sizeof(const struct profile_frame *));
	VEC_PUSH(&profile->paths, path);
	builder->path.count = 0;
}

bool dump_is_profile(const struct dump_global *global)
{
	return global->key_count && (global->layout->type == 'l' || global->layout->type == 'a');
}

static s64 weight_of(struct dump_value value, enum dump_weight weight)
{
	if (value.type == 'l')
		return value.number;
	return weight == WEIGHT_COUNT ? value.stat->count : value.stat->sum;
}

static void add_global(struct builder *builder, struct dump *dump, const struct dump_global *global,
		       bool shows_name)
{
	u64 negative = 0;

	VEC_FOR_EACH(row, &global->rows) {
		struct dump_entry entry = dump_entry_of(dump, global, row);
		s64 weight = weight_of(entry.value, dump->weight);

		negative += weight < 0;
		if (weight <= 0)
			continue;
		if (shows_name)
			add_named(builder, PROFILE_KEY, global->name);
		add_keys(builder, entry.keys, global->key_count);
		end_path(builder, weight);
	}
	if (negative)
		dump_add_caveat(dump, "%llu negative entries of %s are left out.", negative,
				global->name);
}

static int compare_paths(const void *first, const void *second)
{
	const struct profile_path *a = first, *b = second;

	for (u32 i = 0; i < a->depth && i < b->depth; i++)
		if (!profile_frames_match(a->frames[i], b->frames[i]))
			return strcmp(a->frames[i]->name, b->frames[i]->name);
	return (a->depth > b->depth) - (a->depth < b->depth);
}

/* A frame stays inlined only if it is so in both. */
static void merge_path(struct profile_path *into, const struct profile_path *path)
{
	into->weight += min_t(u64, path->weight, U64_MAX - into->weight);
	for (u32 i = 0; i < path->depth; i++)
		if (into->frames[i]->is_inlined)
			into->frames[i] = path->frames[i];
}

/* Stacks that differ only in their addresses within functions become one. */
static void merge_equal(struct profile *profile)
{
	struct profile_path *last = profile->paths.items;

	if (!profile->paths.count)
		return;
	qsort(last, profile->paths.count, sizeof(*last), compare_paths);
	for (size_t i = 1; i < profile->paths.count; i++) {
		const struct profile_path *path = &profile->paths.items[i];

		if (compare_paths(last, path))
			*++last = *path;
		else
			merge_path(last, path);
	}
	profile->paths.count = last + 1 - profile->paths.items;
}

void profile_from_dump(struct dump *dump, struct profile *ret)
{
	AUTO(builder_release)
	struct builder builder = { .dump = dump, .level = SYMBOLIZE_SOURCE, .profile = ret };
	u32 count = 0;

	*ret = (struct profile){};
	VEC_FOR_EACH(global, &dump->globals)
		count += global->is_selected;
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected && dump_is_profile(global))
			add_global(&builder, dump, global, count > 1);
	merge_equal(ret);
}

void profile_from_stack(const struct dump *dump, const struct tc_stack_data *stack,
			struct profile *ret)
{
	AUTO(builder_release)
	struct builder builder = { .dump = dump, .level = SYMBOLIZE_FUNCTIONS, .profile = ret };

	*ret = (struct profile){};
	add_stack(&builder, stack);
	end_path(&builder, 0);
}

void profile_release(struct profile *profile)
{
	VEC_FREE(&profile->paths);
	table_release(&profile->frames, NULL);
	arena_release(&profile->arena);
}

void profile_path_fold(const struct profile_path *path, struct buffer *to)
{
	for (u32 i = 0; i < path->depth; i++) {
		size_t start = to->size + !!i;

		buffer_add_text(to, i ? ";" : "");
		buffer_add_text(to, path->frames[i]->name);
		for (char *at = to->data + start; (at = strchr(at, ';'));)
			*at = ':';
	}
}
