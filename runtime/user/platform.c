// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/platform.h"

#include <stdlib.h>
#include <time.h>

#ifdef __SANITIZE_ADDRESS__
__thread int tc_preempt_count;
#endif

void *tc_alloc(size_t size)
{
	might_sleep();
	return calloc(1, size);
}

void tc_free(const void *memory)
{
	free((void *)memory);
}

void *tc_alloc_atomic(size_t size)
{
	return malloc(size);
}

size_t tc_alloc_size(size_t size)
{
	return size;
}

u64 tc_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void tc_yield(void)
{
	might_sleep();
}
