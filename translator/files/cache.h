/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files in the cache folder that are used where they are mapped. Failures only cost time. */
#pragma once

#include "base/buffer.h"
#include "runtime/platform.h"

struct cache_entry {
	void *data; /* aligned to 16, and not to be written; NULL if nothing is mapped */
	size_t size;
};

/* False if path is NULL, or the file is missing, damaged or of another format. */
bool cache_entry_map(const char *path, u64 format, struct cache_entry *ret);
void cache_entry_unmap(struct cache_entry *cache_entry);
/* Replaces the file in one step. Does nothing if path is NULL. */
void cache_entry_save(const char *path, u64 format, const struct buffer *contents);
