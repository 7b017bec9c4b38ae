/* SPDX-License-Identifier: GPL-2.0-or-later */
/* glibc's ld.so.cache, in which the dynamic linker looks up libraries by name. */
#pragma once

#include "base/buffer.h"
#include "translator/files/opener.h"

#define LD_CACHE_PATH "/etc/ld.so.cache"

/* Leaves it empty if there is none, or it is of another format. */
void ld_cache_read(const struct opener *opener, const char *path, struct buffer *cache);
/* The next path for that name, of whatever machine, from *position on; or NULL. Start at 0. */
const char *ld_cache_next(const struct buffer *cache, const char *name, size_t *position);
