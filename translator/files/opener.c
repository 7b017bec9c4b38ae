// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/files/opener.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/pids.h"

/* Opening a device or a FIFO can have effects, so the type is checked on a bare path first. */
static int open_plainly(const char *path)
{
	AUTO(closep) int handle = open(path, O_PATH | O_CLOEXEC);
	char link[64];
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return -EINVAL;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int open_within(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	AUTO(closep) int handle = -1;
	char link[64];

	/* EAGAIN: a rename or a mount somewhere raced with a "..". */
	for (int tries = 0; tries < 8 && handle < 0 && (!tries || errno == EAGAIN); tries++)
		handle = (int)syscall(__NR_openat2, root, path, &how, sizeof(how));
	if (handle < 0)
		return -errno;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	return open_plainly(link);
}

/* Below /proc/PID/root, an absolute link means that root and not ours. */
static int open_directly(void *arg, const char *path)
{
	const char *rest;
	pid_t pid = pid_in_path(path, &rest);

	if (!pid)
		return open_plainly(path);

	bool is_in_root = !strncmp(rest, "root/", strlen("root/"));
	AUTO(freep)
	char *name = xasprintf("/proc/%d/%s", pid_in_proc(pid), is_in_root ? "root" : rest);
	if (!is_in_root)
		return open_plainly(name);

	AUTO(closep) int root = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return root < 0 ? -errno : open_within(root, rest + strlen("root"));
}

const struct opener direct_opener = { .open = open_directly };
