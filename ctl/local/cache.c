// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/local/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/files.h"
#include "base/vec.h"
#include "runtime/platform.h"

#define MAX_FOLDER_SIZE (256ULL << 20)

/* Makes the folder if need be. Under sudo, HOME may be that of a user whom root must not trust. */
static bool make_own_folder(const char *path)
{
	struct stat status;

	mkdir(path, 0700);
	return !stat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

char *cache_folder_named(const char *name)
{
	const char *const steps[] = { ".cache", "tracectl", name };
	const char *caches = getenv("XDG_CACHE_HOME");
	bool has_caches = caches && *caches == '/';
	AUTO(buffer_release) struct buffer path = {};

	buffer_add_text(&path, has_caches ? caches : getenv("HOME") ?: "");
	if (*buffer_text(&path) != '/' || (!has_caches && access(path.data, F_OK)) ||
	    !make_own_folder(path.data))
		return NULL;
	for (size_t i = has_caches; i < ARRAY_SIZE(steps); i++) {
		buffer_printf(&path, "/%s", steps[i]);
		if (!make_own_folder(path.data))
			return NULL;
	}
	return xstrdup(path.data);
}

void cache_empty(const char *folder)
{
	AUTO(closedirp) DIR *files = opendir(folder);

	for (const struct dirent *entry; files && (entry = readdir(files));)
		unlinkat(dirfd(files), entry->d_name, 0);
}

struct cached_file {
	const char *name;
	u64 size, written_ns;
};

static int compare_newest_first(const void *a, const void *b)
{
	const struct cached_file *left = a, *right = b;

	return (left->written_ns < right->written_ns) - (left->written_ns > right->written_ns);
}

void cache_prune(const char *folder)
{
	AUTO(closedirp) DIR *files = opendir(folder);
	AUTO(arena_release) struct arena arena = {};
	VEC(struct cached_file) all = {};
	struct stat status;
	u64 total = 0;

	for (const struct dirent *entry; files && (entry = readdir(files));) {
		if (!fstatat(dirfd(files), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			VEC_PUSH_IN(
				&arena, &all,
				{ arena_strdup(&arena, entry->d_name), status.st_size,
				  status.st_mtim.tv_sec * NSEC_PER_SEC + status.st_mtim.tv_nsec });
	}
	if (!files || !all.count)
		return;
	qsort(all.items, all.count, sizeof(*all.items), compare_newest_first);
	VEC_FOR_EACH(file, &all) {
		total += file->size;
		if (total > MAX_FOLDER_SIZE && file != all.items)
			unlinkat(dirfd(files), file->name, 0);
	}
}

void cache_clean(void)
{
	static const char *const names[] = { CACHE_OBJECTS, CACHE_MODULES };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(freep) char *folder = cache_folder_named(names[i]);

		if (folder)
			cache_prune(folder);
	}
}
