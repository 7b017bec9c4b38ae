/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Objects' tables in the disk cache, each named by its key. */
#pragma once

#include "translator/object/tables/object.h"

/* The flags that tell entries of one key apart. */
#define CACHE_ASKED_FLAGS (OBJECT_WITH_UNWIND | OBJECT_WITH_LINES)

/* Fills the empty buffer if there is a sound entry. */
bool object_cache_load(int cache_fd, const struct object_key *key, u32 asked, struct buffer *to);
void object_cache_store(int cache_fd, const struct object_key *key, u32 asked,
			const struct buffer *serialized);
