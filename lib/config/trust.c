// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/recent_uapi.h"
#include "translator/files/opener.h"

#define MAX_LINKS 40

struct walk {
	const struct trust *trust;
	struct buffer done; /* the path so far, with no link or ".." in it */
	char *rest;
	int at;		       /* what `done` names */
	struct error distrust; /* the first reason; it matters only if the file exists */
	int links;
};

static void walk_release(struct walk *walk)
{
	buffer_release(&walk->done);
	free(walk->rest);
	closep(&walk->at);
}

/* In a sticky folder others cannot replace what is root's, though they can add files. */
static void judge(struct walk *walk, int fd, const struct stat *status, bool is_last)
{
	const char *path = walk->done.size ? walk->done.data : "/";
	bool is_guarded = S_ISLNK(status->st_mode) ||
			  (S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX && !is_last);
	struct statfs file_system;

	if (*walk->distrust.message || walk->trust->trusts_anyone)
		return;
	if (status->st_uid && status->st_uid != walk->trust->owner)
		error_set(&walk->distrust, 0, "%s belongs to user %u, not to root", path,
			  status->st_uid);
	else if (!is_guarded && status->st_mode & (S_IWGRP | S_IWOTH))
		error_set(&walk->distrust, 0, "others than root may write to %s (mode %04o)", path,
			  status->st_mode & 07777);
	else if (fstatfs(fd, &file_system) || file_system.f_type == FUSE_SUPER_MAGIC)
		error_set(&walk->distrust, 0, "%s is on FUSE, which can claim any owner", path);
}

/* Starts again from the root, with the first `kept` bytes of what is done, and then `next`. */
static int restart(struct walk *walk, size_t kept, const char *next, const char *rest)
{
	char *path = xasprintf("%.*s/%s/%s", (int)kept, buffer_text(&walk->done), next, rest);
	struct stat status;

	free(walk->rest);
	walk->rest = path;
	buffer_truncate(&walk->done, 0);
	closep(&walk->at);
	walk->at = fcntl(walk->trust->root, F_DUPFD_CLOEXEC, 0);
	if (walk->at < 0 || fstat(walk->at, &status))
		return -errno;
	judge(walk, walk->at, &status, false);
	return strlen(path) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static size_t parent_length(const struct walk *walk)
{
	return walk->done.size ? strrchr(walk->done.data, '/') - walk->done.data : 0;
}

static int follow_link(struct walk *walk, int link, const char *rest)
{
	char target[PATH_MAX] = "";

	if (++walk->links > MAX_LINKS)
		return -ELOOP;
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return -errno;
	if (!*rest && !strcmp(target, _PATH_DEVNULL))
		return TRUST_NULL_DEVICE;
	return restart(walk, *target == '/' ? 0 : parent_length(walk), target, rest);
}

/* Goes one component further. Returns 1 at the end. */
static int step(struct walk *walk)
{
	const char *start = walk->rest + strspn(walk->rest, "/"), *end = strchrnul(start, '/');
	AUTO(freep) char *name = xasprintf("%.*s", (int)(end - start), start);
	struct stat status;

	end += strspn(end, "/");
	memmove(walk->rest, end, strlen(end) + 1);
	if (!*name)
		return 1;
	if (!strcmp(name, "."))
		return 0;
	if (!strcmp(name, ".."))
		return restart(walk, parent_length(walk), "", walk->rest);

	AUTO(closep) int fd = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	buffer_printf(&walk->done, "/%s", name);
	if (!*walk->rest && !strcmp(walk->done.data, _PATH_DEVNULL))
		return TRUST_NULL_DEVICE;
	judge(walk, fd, &status, false);
	if (S_ISLNK(status.st_mode))
		return follow_link(walk, fd, walk->rest);
	closep(&walk->at);
	walk->at = MOVE_FD(fd);
	return 0;
}

int trusted_open(const struct trust *trust, const char *path, struct error *error)
{
	AUTO(walk_release) struct walk walk = { .trust = trust, .at = -1 };
	int err = restart(&walk, 0, "", path);
	struct stat status;

	while (!err)
		err = step(&walk);
	if (err > 0 && !fstat(walk.at, &status))
		judge(&walk, walk.at, &status, true);
	if ((err > 0 || err == TRUST_NULL_DEVICE) && *walk.distrust.message)
		return error_set(error, -EPERM, "refused: %s", walk.distrust.message);

	AUTO(freep) char *link = xasprintf("/proc/self/fd/%d", walk.at);
	int fd = err < 0 ? transient_error_note(err) : opener_open(&direct_opener, link);
	if (fd == -EINVAL || fd == TRUST_NULL_DEVICE)
		return error_set(error, fd, "it is not a regular file");
	return fd < 0 ? error_set(error, fd, "%s", strerror(-fd)) : fd;
}
