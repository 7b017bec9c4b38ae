// SPDX-License-Identifier: GPL-2.0-or-later
/* Files as a process with another root sees them. */
#include <sys/stat.h>
#include <unistd.h>

#include "translator/probes/binary.h"

#define PROC "/proc/"

struct fallback {
	struct opener opener;
	const struct opener *first;
	u32 pid;
};

static bool is_ordinary_path(const char *path)
{
	return path[0] == '/' && strncmp(path, PROC, strlen(PROC)) != 0;
}

static bool identify(struct probes *probes, const char *path, struct stat *ret)
{
	AUTO(closep) int fd = opener_open(probes->host->opener, path);

	return fd >= 0 && !fstat(fd, ret);
}

const char *path_for_target(struct probes *probes, const char *path)
{
	u32 pid = probes->request->target_pid;
	struct stat ours, theirs;

	if (!pid || probes->host->system || !is_ordinary_path(path))
		return path;

	const char *inside = arena_printf(&probes->arena, PROC "%u/root%s", pid, path);
	if (!identify(probes, inside, &theirs) ||
	    (identify(probes, path, &ours) && ours.st_dev == theirs.st_dev &&
	     ours.st_ino == theirs.st_ino))
		return path;
	return inside;
}

/* The kernel names a file from the root of its mount namespace, which lies above a chroot. */
static const char *below_root(const struct opener *opener, const char *root, const char *path)
{
	AUTO(closep) int fd = opener_open(opener, root);
	AUTO(freep) char *link = xasprintf(PROC "self/fd/%d", fd);
	char prefix[PATH_MAX];
	ssize_t length = fd < 0 ? -1 : readlink(link, prefix, sizeof(prefix));

	return length > 0 && !strncmp(path, prefix, length) && path[length] == '/' ? path + length :
										     path;
}

static int open_here_or_there(void *arg, const char *path)
{
	const struct fallback *fallback = arg;
	int fd = opener_open(fallback->first, path);

	if (fd != -ENOENT || !is_ordinary_path(path))
		return fd;

	AUTO(freep) char *root = xasprintf(PROC "%u/root", fallback->pid);
	AUTO(freep) char *inside = xasprintf("%s%s", root, below_root(fallback->first, root, path));
	return opener_open(fallback->first, inside);
}

const struct opener *binary_debug_opener(struct binary *binary)
{
	struct probes *probes = binary->probes;
	const char *name = binary->target.name;
	u32 pid = strncmp(name, PROC, strlen(PROC)) ? 0 : strtoul(name + strlen(PROC), NULL, 10);

	if (!pid)
		return probes->host->opener;

	struct fallback *fallback = ARENA_NEW(&probes->arena, struct fallback);
	*fallback =
		(struct fallback){ { open_here_or_there, fallback }, probes->host->opener, pid };
	return &fallback->opener;
}
