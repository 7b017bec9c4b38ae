// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/arena.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"

/* Blocks double in size. malloc() maps large ones, and so need not clear them. */
enum { MIN_BLOCK_SIZE = 64 * 1024, MAX_BLOCK_SIZE = 4 * 1024 * 1024 };

struct arena_block {
	struct arena_block *older;
	size_t used, size;
	alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!block || block->size - block->used < size) {
		size_t usual = block ? MIN(2 * block->size, MAX_BLOCK_SIZE) : MIN_BLOCK_SIZE;
		size_t capacity = MAX(size, usual);

		block = xzalloc(sizeof(*block) + capacity);
		block->size = capacity;
		block->older = arena->newest;
		arena->newest = block;
	}
	block->used += size;
	return block->data + block->used - size;
}

void *arena_memdup(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);
	return arena_strdup(arena, text);
}

void arena_release(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
}
