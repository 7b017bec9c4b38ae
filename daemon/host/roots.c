// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/roots.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/recent_uapi.h"
#include "translator/files/opener.h"

int root_of_process(pid_t pid)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/root", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? transient_error_note(-errno) : fd;
}

int root_open(int root, const char *path)
{
	return root < 0 ? -ENOENT : transient_error_note(open_within(root, path));
}

int host_open(const char *path)
{
	AUTO(closep) int root = root_of_process(HOST_PID);

	return root < 0 ? root : root_open(root, path);
}

bool file_is_root_only(int fd)
{
	struct statfs file_system;
	struct stat status;

	/* A FUSE server can claim any owner. */
	return !fstatfs(fd, &file_system) && file_system.f_type != FUSE_SUPER_MAGIC &&
	       !fstat(fd, &status) && !status.st_uid && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool file_is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}
