// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/interner.h"

#include <stdlib.h>

/* The slot that holds the item, or the free one where it belongs. */
static u32 *slot_of(const struct interner *interner, const void *item)
{
	u64 hash = 0;

	for (size_t at = 0; at < interner->item_size; at += sizeof(u32)) {
		u32 word;

		memcpy(&word, (const char *)item + at, sizeof(word));
		hash = (hash + word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	for (;; hash++) {
		u32 *slot = &interner->slots[hash & (interner->slot_count - 1)];

		if (!*slot ||
		    !memcmp(interner_item(interner, *slot - 1), item, interner->item_size))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	free(interner->slots);
	interner->slot_count = interner->slot_count ? 2 * interner->slot_count : 256;
	interner->slots = xzalloc(interner->slot_count * sizeof(u32));
	for (u32 i = 0; i < interner->count; i++)
		*slot_of(interner, interner_item(interner, i)) = i + 1;
}

u32 interner_add(struct interner *interner, const void *item)
{
	if (interner->count >= interner->slot_count / 2)
		grow(interner);

	u32 *slot = slot_of(interner, item);
	if (!*slot) {
		buffer_add(&interner->items, item, interner->item_size);
		*slot = ++interner->count;
	}
	return *slot - 1;
}

void interner_release(struct interner *interner)
{
	buffer_release(&interner->items);
	free(interner->slots);
	*interner = (struct interner){ .item_size = interner->item_size };
}
