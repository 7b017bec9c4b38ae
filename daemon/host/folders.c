// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "daemon/loop/log.h"

#define TEMPORARY_NAME "new"

static int open_folder(const char *top, const char *name, const struct account *owner, int *ret,
		       struct error *error)
{
	AUTO(freep) char *path = xasprintf("%s/%s", top, name);

	if (mkdir(path, 0700) < 0 && errno != EEXIST) {
		/* What these folders hold can be made again, so a full disk only costs time. */
		log_warning("Cannot create %s, and will do without: %m", path);
		*ret = -1;
		return 0;
	}
	*ret = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (*ret < 0 || (owner && fchown(*ret, owner->uid, owner->gid) < 0))
		return error_set(error, -errno, "cannot use %s: %m", path);
	return 0;
}

int folders_open(struct folders *folders, const struct account *workers, struct error *error)
{
	const char *cache = getenv("CACHE_DIRECTORY"), *runtime = getenv("RUNTIME_DIRECTORY");
	const char *state = getenv("STATE_DIRECTORY");

	if (!cache || !runtime || !state)
		return error_set(error, -EINVAL, "tracectld is to be started as tracectld.service");
	if (chmod(cache, 0700) < 0)
		return error_set(error, -errno, "cannot use %s: %m", cache);

	int err = open_folder(cache, "objects", workers, &folders->object_cache, error);
	if (!err)
		err = open_folder(cache, "translator", workers, &folders->translator_cache, error);
	if (!err)
		err = open_folder(cache, "debuginfod", workers, &folders->fetched, error);
	if (!err)
		err = open_folder(cache, "tables", NULL, &folders->tables, error);
	if (!err)
		err = open_folder(state, "armed", NULL, &folders->armed, error);
	if (!err)
		err = open_folder(runtime, "ended", NULL, &folders->ended, error);
	if (!err)
		err = open_folder(runtime, "swapped", NULL, &folders->swapped, error);
	return err ?: open_folder(runtime, "places", NULL, &folders->places, error);
}

void folders_close(struct folders *folders)
{
	closep(&folders->object_cache);
	closep(&folders->translator_cache);
	closep(&folders->fetched);
	closep(&folders->tables);
	closep(&folders->places);
	closep(&folders->ended);
	closep(&folders->swapped);
	closep(&folders->armed);
}

char *folder_path(int folder)
{
	return xasprintf("/proc/self/fd/%d", folder);
}

int folder_write(int folder, const char *name, const void *data, size_t size)
{
	AUTO(closep)
	int fd = openat(folder, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	ssize_t written = fd < 0 ? -1 : write(fd, data, size);

	if (written == (ssize_t)size && !renameat(folder, TEMPORARY_NAME, folder, name))
		return 0;

	int err = written < 0 || written == (ssize_t)size ? -errno : -ENOSPC;
	unlinkat(folder, TEMPORARY_NAME, 0);
	return err;
}

void folder_sweep(int folder, bool (*keep)(void *arg, const char *name), void *arg)
{
	AUTO(closedirp) DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
	const struct dirent *entry;

	while (listing && (entry = readdir(listing)))
		if (entry->d_name[0] != '.' && !keep(arg, entry->d_name))
			unlinkat(folder, entry->d_name, 0);
}

static bool keep_nothing(void *arg, const char *name)
{
	return false;
}

void folder_empty(int folder)
{
	folder_sweep(folder, keep_nothing, NULL);
}
