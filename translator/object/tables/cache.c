// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/cache.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "translator/files/cache.h"
#include "translator/object/tables/format.h"

#define ENTRY_PREFIX "object-"

static char *entry_name(const struct object_key *key, u32 asked)
{
	struct build_id bytes = build_id_from_bytes(key->bytes, sizeof(key->bytes));

	return xasprintf(ENTRY_PREFIX "%s-%x", build_id_format(&bytes).text, asked);
}

bool object_cache_load(int cache_fd, const struct object_key *key, u32 asked, struct buffer *to)
{
	AUTO(freep) char *name = entry_name(key, asked);
	AUTO(cache_entry_unmap) struct cache_entry entry = {};
	struct object_view view;

	if (!cache_entry_map(cache_fd, name, OBJECT_FORMAT_VERSION, &entry) ||
	    object_view_init(&view, entry.data, entry.size, NULL) ||
	    memcmp(&view.key, key, sizeof(*key)) != 0 || (view.flags & CACHE_ASKED_FLAGS) != asked)
		return false;
	buffer_add(to, entry.data, entry.size);
	utimensat(cache_fd, name, NULL, AT_SYMLINK_NOFOLLOW); /* so that trimming keeps it */
	return true;
}

void object_cache_store(int cache_fd, const struct object_key *key, u32 asked,
			const struct buffer *serialized)
{
	AUTO(freep) char *name = entry_name(key, asked);

	cache_entry_save(cache_fd, name, OBJECT_FORMAT_VERSION, serialized);
}

int object_cache_trim(int cache_fd, u64 max_bytes)
{
	return cache_trim(cache_fd, ENTRY_PREFIX, max_bytes);
}
