// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/files/cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/transient.h"

struct header {
	u64 format, checksum;
};

typedef u64 word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* Fletcher's, two words at a time: it runs over megabytes at each start. */
static u64 checksum(const u8 *bytes, size_t size)
{
	const word_pair *pairs = (const word_pair *)bytes;
	size_t count = size / sizeof(word_pair);
	word_pair sum = { size, 0 }, weighted = { 0, 0 };

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		sum += pairs[i];
		weighted += sum;
	}

	u64 result = ((sum[0] * 33 + sum[1]) * 33 + weighted[0]) * 33 + weighted[1];
	for (size_t i = count * sizeof(word_pair); i < size; i++)
		result = result * 33 + bytes[i];
	return result;
}

bool cache_entry_map(const char *path, u64 format, struct cache_entry *ret)
{
	AUTO(closep)
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || (size_t)status.st_size <= sizeof(struct header))
		return false;

	struct header *header = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (header == MAP_FAILED)
		return false;
	*ret = (struct cache_entry){ header + 1, status.st_size - sizeof(*header) };
	if (header->format != format || header->checksum != checksum(ret->data, ret->size))
		cache_entry_unmap(ret);
	return ret->data;
}

void cache_entry_unmap(struct cache_entry *cache_entry)
{
	if (cache_entry->data)
		munmap((struct header *)cache_entry->data - 1,
		       sizeof(struct header) + cache_entry->size);
	*cache_entry = (struct cache_entry){ 0 };
}

void cache_entry_save(const char *path, u64 format, const struct buffer *contents)
{
	if (!path || transient_error())
		return;

	struct header header = { format, checksum((const u8 *)contents->data, contents->size) };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { contents->data, contents->size } };
	AUTO(freep) char *draft = xasprintf("%s.XXXXXX", path);
	AUTO(closep) int fd = mkostemp(draft, O_CLOEXEC);

	if (fd >= 0 &&
	    (writev(fd, parts, ARRAY_SIZE(parts)) != (ssize_t)(sizeof(header) + contents->size) ||
	     rename(draft, path) < 0))
		unlink(draft);
}
