// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/process_files.h"

#include <fcntl.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "runtime/platform.h"
#include "translator/files/opener.h"

#define MAX_MAPS_SIZE (64U << 20)
#define MAX_FILES 4096

static int keep(struct process_files *files, pid_t pid, const char *name)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/%s", pid, name);
	int *fd = NEW(int);

	*fd = opener_open(&direct_opener, path);
	free(table_put_name(&files->fds, name, fd));
	return *fd;
}

void process_files_open_all(struct process_files *files, pid_t pid)
{
	static const char *const names[] = { "root", "cwd", "exe", "environ" };
	AUTO(buffer_release) struct buffer maps = { 0 };
	int fd = keep(files, pid, "maps");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		keep(files, pid, names[i]);
	if (fd < 0 || buffer_read_fd(&maps, fd, MAX_MAPS_SIZE))
		return;
	for (char *rest = maps.data, *line;
	     (line = strsep(&rest, "\n")) && *line && files->fds.count < MAX_FILES;) {
		char *at;
		unsigned long start = strtoul(line, &at, 16), end = strtoul(at + 1, &at, 16);
		AUTO(freep) char *name = xasprintf("map_files/%lx-%lx", start, end);

		if (strchr(at, '/') && at[3] == 'x')
			keep(files, pid, name);
	}
}

int process_files_open(const struct process_files *files, const char *name)
{
	const char *slash = strchr(name, '/');
	const int *fd = table_get_name(&files->fds, name);

	if (fd && *fd >= 0) {
		lseek(*fd, 0, SEEK_SET);

		int copy = fcntl(*fd, F_DUPFD_CLOEXEC, 0);
		return copy < 0 ? -errno : copy;
	}
	if (!fd && slash)
		fd = table_get(&files->fds, name, slash - name);
	if (!fd || *fd < 0)
		return fd ? *fd : -EACCES;
	if (!strncmp(name, "root/", strlen("root/")))
		return open_within(*fd, slash);

	AUTO(freep) char *path = xasprintf("/proc/self/fd/%d%s", *fd, slash);
	return opener_open(&direct_opener, path);
}
