/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Growable arrays. A zeroed VEC is empty. One VEC lives either on the heap (VEC_PUSH, VEC_FREE)
 * or in an arena (VEC_PUSH_IN).
 */
#pragma once

#include <stdlib.h>

#include "base/arena.h"

#define VEC(type)                        \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

/* Returns the items of a full VEC, with room for more. A NULL arena is the heap. */
NEVER_NULL void *vec_make_room(struct arena *arena, void *items, size_t count, size_t *capacity,
			       size_t item_size);

#define VEC_PUSH_IN(arena, vec, ...)                                                              \
	do {                                                                                      \
		__typeof__(*(vec)->items) pushed = __VA_ARGS__;                                   \
		__typeof__(vec) into = (vec);                                                     \
		if (into->count >= into->capacity)                                                \
			into->items = vec_make_room(arena, into->items, into->count,              \
						    &into->capacity, sizeof(__typeof__(pushed))); \
		into->items[into->count++] = pushed;                                              \
	} while (0)
#define VEC_PUSH(vec, ...) VEC_PUSH_IN(NULL, vec, __VA_ARGS__)

#define VEC_FREE(vec)                               \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* Declares `item`, a pointer to each element in turn. */
#define VEC_FOR_EACH(item, vec)                                \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)
