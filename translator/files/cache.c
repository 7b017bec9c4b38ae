// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/files/cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "base/recent_uapi.h"
#include "base/transient.h"
#include "base/vec.h"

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

bool cache_entry_map(int folder, const char *path, u64 format, struct cache_entry *ret)
{
	AUTO(closep)
	int fd = path ? openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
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

void cache_entry_unmap(struct cache_entry *entry)
{
	if (entry->data)
		munmap((struct header *)entry->data - 1, sizeof(struct header) + entry->size);
	*entry = (struct cache_entry){ 0 };
}

void cache_entry_save(int folder, const char *path, u64 format, const struct buffer *contents)
{
	if (!path || transient_error())
		return;

	struct header header = { format, checksum((const u8 *)contents->data, contents->size) };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { contents->data, contents->size } };
	u64 nonce = getpid();

	/* Workers in separate namespaces may have the same process id. */
	if (getrandom(&nonce, sizeof(nonce), GRND_INSECURE) < 0 && errno != EINVAL)
		return;

	AUTO(freep) char *draft = xasprintf("%s.%llx", path, nonce);
	AUTO(closep) int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 &&
	    (writev(fd, parts, ARRAY_SIZE(parts)) != (ssize_t)(sizeof(header) + contents->size) ||
	     renameat(folder, draft, folder, path) < 0))
		unlinkat(folder, draft, 0);
}

struct file {
	const char *name;
	u64 size;
	struct timespec used;
};

static int newest_first(const void *a, const void *b)
{
	const struct timespec *first = &((const struct file *)a)->used;
	const struct timespec *second = &((const struct file *)b)->used;

	if (first->tv_sec != second->tv_sec)
		return first->tv_sec < second->tv_sec ? 1 : -1;
	return (first->tv_nsec < second->tv_nsec) - (first->tv_nsec > second->tv_nsec);
}

int cache_trim(int folder, const char *prefix, u64 max_bytes)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(closep) int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *files = fd < 0 ? NULL : fdopendir(fd);
	VEC(struct file) entries = {};
	u64 total = 0;

	if (!files)
		return -errno;
	fd = -1;

	for (struct dirent *found; (found = readdir(files));) {
		struct stat status;

		if (!strncmp(found->d_name, prefix, strlen(prefix)) &&
		    !fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			VEC_PUSH_IN(&arena, &entries,
				    { arena_strdup(&arena, found->d_name), status.st_size,
				      status.st_mtim });
	}
	if (entries.count)
		qsort(entries.items, entries.count, sizeof(struct file), newest_first);

	VEC_FOR_EACH(entry, &entries) {
		total += entry->size;
		if (total > max_bytes && entry != entries.items &&
		    unlinkat(folder, entry->name, 0) < 0 && errno != ENOENT)
			return -errno;
	}
	return 0;
}
