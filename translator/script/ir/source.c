// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/source.h"

#include "base/printable.h"

struct source *source_new(struct arena *arena, const char *name, enum source_origin origin,
			  const char *text, size_t size)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	struct source *source = ARENA_NEW(arena, struct source);
	char *clean = arena_alloc(arena, size + 1);
	size_t i = size >= 3 && !memcmp(text, byte_order_mark, 3) ? 3 : 0;

	*source = (struct source){ .name = name, .origin = origin, .text = clean };
	for (; i < size; i++) {
		if (text[i] != '\r')
			clean[source->size++] = text[i];
		else if (i + 1 == size || text[i + 1] != '\n')
			clean[source->size++] = '\n';
	}
	return source;
}

static void find_line_starts(struct arena *arena, struct source *source)
{
	const char *end = source->text + source->size;

	VEC_PUSH_IN(arena, &source->line_starts, 0);
	for (const char *at = source->text; (at = memchr(at, '\n', end - at));)
		VEC_PUSH_IN(arena, &source->line_starts, ++at - source->text);
}

static u32 column_of(struct source *source, u32 line_start, u32 line_end, u32 offset)
{
	if (source->last_offset <= line_start || source->last_offset > line_end) {
		source->last_offset = line_start;
		source->last_column = 1;
	}
	while (source->last_offset < offset)
		source->last_column += !utf8_is_continuation(source->text[source->last_offset++]);
	while (source->last_offset > offset)
		source->last_column -= !utf8_is_continuation(source->text[--source->last_offset]);
	return source->last_column;
}

struct source_line location_line(struct arena *arena, const struct location *location)
{
	struct source *source = location->source;

	if (!source->line_starts.count)
		find_line_starts(arena, source);

	const u32 *starts = source->line_starts.items;
	size_t low = 0, high = source->line_starts.count;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (starts[middle] <= location->offset)
			low = middle;
		else
			high = middle;
	}

	u32 end = high < source->line_starts.count ? starts[high] - 1 : source->size;
	struct source_line line = {
		.number = low + 1,
		.column = column_of(source, starts[low], end, location->offset),
		.text = source->text + starts[low],
		.length = end - starts[low],
	};
	return line;
}

const struct location *location_through(struct arena *arena, const struct location *location,
					const struct expansion_site *expanded_from)
{
	if (!expanded_from)
		return location;

	struct location *copy = arena_memdup(arena, location, sizeof(*location));
	if (location->expanded_from) {
		struct expansion_site *own =
			arena_memdup(arena, location->expanded_from, sizeof(*own));

		own->used_at = location_through(arena, own->used_at, expanded_from);
		expanded_from = own;
	}
	copy->expanded_from = expanded_from;
	return copy;
}
