/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The disk cache: a folder of blobs, each named by its key. Failures only cost time. */
#pragma once

#include "translator/object/tables/object.h"

/* The flags that tell entries of one key apart. */
#define CACHE_ASKED_FLAGS (OBJECT_WITH_UNWIND | OBJECT_WITH_LINES)

/* Fills blob, which is empty, if there is a sound entry. */
bool cache_load(int cache_fd, const struct object_key *key, u32 asked, struct buffer *serialized);
/* Replaces any entry in one step, so that readers and other writers never see half of one. */
void cache_store(int cache_fd, const struct object_key *key, u32 asked,
		 const struct buffer *serialized);
