/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The disk cache. An entry is a file with a format number and a checksum, and is used where it is
 * mapped. Failures only cost time. `folder` and `path` are as for openat(2).
 */
#pragma once

#include <fcntl.h>

#include "base/buffer.h"
#include "runtime/platform.h"

struct cache_entry {
	void *data; /* aligned to 16, and not to be written; NULL if nothing is mapped */
	size_t size;
};

/* False if path is NULL, or the file is missing, damaged or of another format. */
bool cache_entry_map(int folder, const char *path, u64 format, struct cache_entry *ret);
void cache_entry_unmap(struct cache_entry *entry);
/* Replaces the file in one step. Does nothing if path is NULL. */
void cache_entry_save(int folder, const char *path, u64 format, const struct buffer *contents);

/*
 * Removes the oldest of the files whose names start with prefix, until they hold at most max_bytes.
 * The newest always stays.
 */
int cache_trim(int folder, const char *prefix, u64 max_bytes);
