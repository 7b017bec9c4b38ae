/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slab allocator, by its newest names. */
#pragma once

#include <linux/log2.h>
#include <linux/slab.h>

#include "kmod/compat/features.h"

#if !HAVE_KMALLOC_SIZE_ROUNDUP
/* The caches are for powers of two, and for 96 and 192 bytes where those can be aligned. */
static inline size_t kmalloc_size_roundup(size_t size)
{
	size_t power = size ? roundup_pow_of_two(max_t(size_t, size, KMALLOC_MIN_SIZE)) : 0;
	size_t between = power / 4 * 3;

	if ((between == 96 || between == 192) && size <= between && between % KMALLOC_MIN_SIZE == 0)
		return between;
	return power;
}
#endif
