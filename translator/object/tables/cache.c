// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/cache.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "base/vec.h"

#define MAX_ENTRY_SIZE (4LL * TC_MAX_UPLOAD)
#define ENTRY_PREFIX "object-"

static char *entry_name(const struct object_key *key, u32 asked)
{
	struct build_id bytes = build_id_from_bytes(key->bytes, sizeof(key->bytes));

	return xasprintf(ENTRY_PREFIX "%s-%x", build_id_format(&bytes).text, asked);
}

static bool read_entry(int fd, struct buffer *serialized)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_ENTRY_SIZE)
		return false;
	return read(fd, buffer_extend(serialized, status.st_size), status.st_size) ==
	       status.st_size;
}

bool cache_load(int cache_fd, const struct object_key *key, u32 asked, struct buffer *serialized)
{
	AUTO(freep) char *name = entry_name(key, asked);
	AUTO(closep)
	int fd = openat(cache_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct object_view view;

	if (fd >= 0 && read_entry(fd, serialized) &&
	    !object_view_init(&view, serialized->data, serialized->size, NULL) &&
	    !memcmp(&view.key, key, sizeof(*key)) && (view.flags & CACHE_ASKED_FLAGS) == asked) {
		futimens(fd, NULL); /* for object_cache_trim() */
		return true;
	}
	buffer_release(serialized);
	return false;
}

void cache_store(int cache_fd, const struct object_key *key, u32 asked,
		 const struct buffer *serialized)
{
	u64 nonce = getpid();

	/* Workers in separate namespaces may have the same process id. */
	if (getrandom(&nonce, sizeof(nonce), GRND_INSECURE) < 0 && errno != EINVAL)
		return;

	AUTO(freep) char *name = entry_name(key, asked);
	AUTO(freep) char *draft = xasprintf("%s.%llx", name, nonce);
	AUTO(closep)
	int fd = openat(cache_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 &&
	    (write(fd, serialized->data, serialized->size) != (ssize_t)serialized->size ||
	     renameat(cache_fd, draft, cache_fd, name) < 0))
		unlinkat(cache_fd, draft, 0);
}

struct entry {
	const char *name;
	u64 size;
	struct timespec used;
};

static int newest_first(const void *a, const void *b)
{
	const struct timespec *first = &((const struct entry *)a)->used;
	const struct timespec *second = &((const struct entry *)b)->used;

	if (first->tv_sec != second->tv_sec)
		return first->tv_sec < second->tv_sec ? 1 : -1;
	return (first->tv_nsec < second->tv_nsec) - (first->tv_nsec > second->tv_nsec);
}

int object_cache_trim(int cache_fd, u64 max_bytes)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(closep) int fd = openat(cache_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	VEC(struct entry) entries = {};
	u64 total = 0;

	if (!folder)
		return -errno;
	fd = -1;

	for (struct dirent *found; (found = readdir(folder));) {
		struct stat status;

		if (!strncmp(found->d_name, ENTRY_PREFIX, strlen(ENTRY_PREFIX)) &&
		    !fstatat(cache_fd, found->d_name, &status, AT_SYMLINK_NOFOLLOW))
			VEC_PUSH_IN(&arena, &entries,
				    { arena_strdup(&arena, found->d_name), status.st_size,
				      status.st_mtim });
	}
	if (entries.count)
		qsort(entries.items, entries.count, sizeof(struct entry), newest_first);

	VEC_FOR_EACH(entry, &entries) {
		total += entry->size;
		if (total > max_bytes && unlinkat(cache_fd, entry->name, 0) < 0 && errno != ENOENT)
			return -errno;
	}
	return 0;
}
