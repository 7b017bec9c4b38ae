/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies of a file, as in containers, are different mapped objects with one build. Normalized
 * stacks name them all by the copy that their slot met first, so that they are equal.
 */
#pragma once

#include "runtime/stack/frame.h"

/*
 * A hash table of mapped objects' ids, by build. It holds no references: an entry counts only while
 * something else, such as a stack, refers to its mapped object.
 */
struct first_copies {
	u32 *ids;
	u32 mask;
};

/* These two may sleep. count is a power of two, and may be lowered. */
int first_copies_init(struct first_copies *copies, u32 count);
void first_copies_release(struct first_copies *copies);

static inline size_t first_copies_size(const struct first_copies *copies)
{
	return tc_alloc_size((copies->mask + 1) * sizeof(*copies->ids));
}

/* On a lane. Moves each user frame to its build's first copy, unless the table has no room. */
void first_copies_apply(struct first_copies *copies, struct tc_frame *frames, u32 depth);
