// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "daemon/loop/log.h"

#define TEMPORARY_NAME "new"

/* A full or read-only disk is when traces are wanted most, and only costs time. */
static int open_folder(const char *top, const char *name, const struct user_ids *owner)
{
	AUTO(freep) char *path = xasprintf("%s/%s", top, name);
	AUTO(closep) int fd = -1;

	if (!mkdir(path, 0700) || errno == EEXIST)
		fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && (!owner || !fchown(fd, owner->uid, owner->gid) || errno == EROFS))
		return MOVE_FD(fd);
	log_warning("Cannot use %s, and will do without: %m", path);
	return -1;
}

int folders_open(struct folders *folders, const struct user_ids *workers, struct error *error)
{
	const char *cache = getenv("CACHE_DIRECTORY"), *runtime = getenv("RUNTIME_DIRECTORY");
	const char *state = getenv("STATE_DIRECTORY");

	if (!cache || !runtime || !state)
		return error_set(error, -EINVAL, "tracectld is to be started as tracectld.service");
	if (chmod(cache, 0700) < 0 && errno != ENOENT && errno != EROFS)
		return error_set(error, -errno, "cannot use %s: %m", cache);

	*folders = (struct folders){
		.object_cache = open_folder(cache, "objects", workers),
		.translator_cache = open_folder(cache, "translator", workers),
		.fetched = open_folder(cache, "debuginfod", workers),
		.tables = open_folder(cache, "tables", NULL),
		.armed = open_folder(state, "armed", NULL),
		.proven = open_folder(state, "proven", NULL),
		.ended = open_folder(runtime, "ended", NULL),
		.swapped = open_folder(runtime, "swapped", NULL),
		.mapped_objects = open_folder(runtime, "places", NULL),
	};
	return 0;
}

void folders_close(struct folders *folders)
{
	closep(&folders->object_cache);
	closep(&folders->translator_cache);
	closep(&folders->fetched);
	closep(&folders->tables);
	closep(&folders->mapped_objects);
	closep(&folders->ended);
	closep(&folders->swapped);
	closep(&folders->armed);
	closep(&folders->proven);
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
