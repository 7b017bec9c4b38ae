// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/local/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/files.h"
#include "translator/files/cache.h"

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

void cache_prune(const char *folder)
{
	AUTO(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	cache_trim(fd, "", MAX_FOLDER_SIZE);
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
