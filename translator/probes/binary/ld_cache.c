// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/ld_cache.h"

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

#define MAGIC "glibc-ld.so.cache1.1"
#define MAX_SIZE (64U << 20)

struct entry {
	uint32_t flags, name, path, os_version;
	uint64_t hardware;
};

struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t count, unused[6];
	struct entry entries[];
};

void ld_cache_read(const struct opener *opener, const char *path, struct buffer *cache)
{
	AUTO(closep) int fd = opener_open(opener, path);
	AUTO(buffer_release) struct buffer file = { 0 };

	if (fd < 0 || buffer_read_fd(&file, fd, MAX_SIZE) || !file.size)
		return;

	/* Before glibc 2.32, a table of the old format came first. */
	const char *start = memmem(file.data, file.size, MAGIC, strlen(MAGIC));
	if (start && (size_t)(file.data + file.size - start) >= sizeof(struct header))
		buffer_add(cache, start, file.data + file.size - start);
}

/* A buffer ends with a NUL. */
static const char *text_at(const struct buffer *cache, uint32_t offset)
{
	return offset < cache->size ? cache->data + offset : "";
}

const char *ld_cache_next(const struct buffer *cache, const char *name, size_t *position)
{
	const struct header *header = (const struct header *)cache->data;

	while (sizeof(*header) + (*position + 1) * sizeof(struct entry) <= cache->size &&
	       *position < header->count) {
		const struct entry *entry = &header->entries[(*position)++];

		if (!strcmp(text_at(cache, entry->name), name))
			return text_at(cache, entry->path);
	}
	return NULL;
}
