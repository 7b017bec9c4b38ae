// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/first_copies.h"

#include <linux/hash.h>

#include "kmod/maps/mapped_object.h"

#define MAX_ENTRIES 8192
#define MAX_PROBES 8

int first_copies_init(struct first_copies *copies, u32 count)
{
	might_sleep();
	count = min_t(u32, count, MAX_ENTRIES);
	copies->ids = tc_alloc(count * sizeof(*copies->ids));
	copies->mask = count - 1;
	return copies->ids ? 0 : -ENOMEM;
}

void first_copies_release(struct first_copies *copies)
{
	tc_free(copies->ids);
}

/* NULL if nothing refers to the mapped object, or if its build is not known. */
static const struct binding *binding_in_use(u32 id)
{
	const struct mapped_object *mapped = mapped_object_peek(id);
	const struct binding *binding;

	if (!mapped || atomic_read(&mapped->references) <= 0)
		return NULL;
	binding = mapped_object_binding(mapped);
	return binding && binding->object ? binding : NULL;
}

/* Whether an offset means the same in both files. */
static bool is_same_build(const struct binding *a, const struct binding *b)
{
	return a->object == b->object && a->segment_count == b->segment_count &&
	       !memcmp(a->segments, b->segments, a->segment_count * sizeof(a->segments[0]));
}

/* Returns TC_MAPPED_OBJECT_NONE if another lane has taken the entry that it chose. */
static u32 find_or_add(struct first_copies *copies, u32 id, const struct binding *binding)
{
	u32 hash = hash_ptr(binding->object, 32), *vacant = NULL, stale_id = 0;

	for (u32 i = 0; i < MAX_PROBES; i++) {
		u32 *entry = &copies->ids[(hash + i) & copies->mask], other_id = READ_ONCE(*entry);
		const struct binding *other = binding_in_use(other_id);

		if (other && is_same_build(other, binding))
			return other_id;
		if (!other && !vacant) {
			vacant = entry;
			stale_id = other_id;
		}
		/* Entries are replaced but never cleared, so none lies beyond an empty one. */
		if (other_id == TC_MAPPED_OBJECT_NONE)
			break;
	}
	return !vacant || cmpxchg(vacant, stale_id, id) == stale_id ? id : TC_MAPPED_OBJECT_NONE;
}

static u32 first_copy_of(struct first_copies *copies, u32 id)
{
	const struct binding *binding = binding_in_use(id);

	if (!binding)
		return id;
	return find_or_add(copies, id, binding) ?: find_or_add(copies, id, binding) ?: id;
}

void first_copies_apply(struct first_copies *copies, struct tc_frame *frames, u32 depth)
{
	u32 id = TC_MAPPED_OBJECT_NONE, first = TC_MAPPED_OBJECT_NONE;

	rcu_read_lock();
	for (struct tc_frame *frame = frames; frame < frames + depth; frame++) {
		if (frame->kind != TC_FRAME_USER)
			continue;
		if (frame->id != id) {
			id = frame->id;
			first = first_copy_of(copies, id);
		}
		frame->id = first;
	}
	rcu_read_unlock();
}
