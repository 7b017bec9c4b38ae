/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading a mapped file where the process has not touched it yet. The bytes come from the page
 * cache, with no fault and no change to the process.
 */
#pragma once

#include <linux/percpu.h>

/* What one lookup yields: that many bytes, aligned. */
#define PAGE_CACHE_PIECE 64

/* The memory in which this CPU has just looked, or NULL. It is cleared by the next interrupt. */
DECLARE_PER_CPU(struct mm_struct *, page_cache_mm);

/* Any context. These read the current task's memory, and return false if they cannot. */
bool page_cache_read(void *to, unsigned long address, size_t size);
bool page_cache_read_last_piece(void *to, unsigned long address, size_t size);

/* Cheap. Spares a reader of single bytes a fault and a lookup for each. */
static inline bool page_cache_read_again(void *to, unsigned long address, size_t size)
{
	return unlikely(this_cpu_read(page_cache_mm)) &&
	       page_cache_read_last_piece(to, address, size);
}

int page_cache_init(void);
/* May sleep. No handler is running. */
void page_cache_exit(void);
