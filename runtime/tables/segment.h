/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How an object is laid out: in a file, or in the kernel's memory. */
#pragma once

#include "runtime/platform.h"

#define TC_MAX_SEGMENTS 16

enum tc_segment_flag {
	TC_SEGMENT_CODE = 1 << 0,
	TC_SEGMENT_INIT = 1 << 1, /* freed once a kernel module has started */
};

struct tc_segment {
	u64 start; /* a file offset, or for the kernel and its modules a run-time address */
	u32 size;
	u32 address; /* the object-relative address of start */
	u32 flags;
	u32 reserved;
};

/*
 * The segment that holds position, or NULL. Linkers let segments share a page of the file but not
 * a byte, so the answer is unique.
 */
static inline const struct tc_segment *tc_segment_find(const struct tc_segment *segments, u32 count,
						       u64 position)
{
	for (u32 i = 0; i < count; i++)
		if (position - segments[i].start < segments[i].size)
			return &segments[i];
	return NULL;
}
