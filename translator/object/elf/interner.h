/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers distinct items of one size, and keeps them back to back, ready to go into a table. */
#pragma once

#include "base/buffer.h"
#include "runtime/platform.h"

/* Set item_size, a multiple of 4, and zero the rest. Items must have no padding. */
struct interner {
	size_t item_size;
	struct buffer items;
	u32 count;
	u32 *slots; /* an item's number plus one, or 0 */
	size_t slot_count;
};

/* The item's number: count, if it is new. */
u32 interner_add(struct interner *interner, const void *item);
void interner_release(struct interner *interner);

/* Lasts until the next addition. */
static inline const void *interner_item(const struct interner *interner, u32 number)
{
	return interner->items.data + number * interner->item_size;
}
