/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ranges of object-relative addresses that may overlap, turned into ones that do not. */
#pragma once

#include "base/vec.h"
#include "runtime/platform.h"

struct span {
	u32 start, end;
	u32 priority;
	u32 value; /* the caller's */
};

/* On the heap. A zeroed struct is empty. */
struct spans {
	struct span *items;
	size_t count, capacity;
};

/* By start, keeping the order of equals. */
void spans_sort(struct spans *spans);

/*
 * Leaves ascending, disjoint pieces. Each address goes to the span of highest priority that holds
 * it; among equals to the one that starts last, and then to the one that was added last.
 */
void spans_flatten(struct spans *spans);

/* Among ascending, disjoint spans: the first that ends after address, or NULL. */
const struct span *spans_after(const struct spans *spans, u32 address);

void spans_release(struct spans *spans);
