// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/vec.h"

#include <string.h>

void *vec_make_room(struct arena *arena, void *items, size_t count, size_t *capacity,
		    size_t item_size)
{
	*capacity = count ? 2 * count : 4;
	if (!arena)
		return xreallocarray(items, *capacity, item_size);

	void *larger = arena_alloc(arena, *capacity * item_size);
	return count ? memcpy(larger, items, count * item_size) : larger;
}
