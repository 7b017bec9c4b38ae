// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/pids.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define PROC "/proc/"
#define PID_FIELD "Pid:"

int pidfd_of(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? -errno : fd;
}

pid_t pid_of_pidfd(int fd)
{
	AUTO(freep) char *path = xasprintf(PROC "self/fdinfo/%d", fd);
	AUTO(fclosep) FILE *file = fopen(path, "re");
	char line[128];

	while (file && fgets(line, sizeof(line), file)) {
		long pid = strncmp(line, PID_FIELD, strlen(PID_FIELD)) ?
				   0 :
				   strtol(line + strlen(PID_FIELD), NULL, 10);

		if (pid > 0)
			return (pid_t)pid;
	}
	return 0;
}

pid_t pid_in_proc(pid_t pid)
{
	char self[16] = "";

	if (readlink(PROC "self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) == getpid())
		return pid;

	AUTO(closep) int fd = pidfd_of(pid);
	return pid_of_pidfd(fd) ?: pid;
}

pid_t pid_in_path(const char *path, const char **ret_rest)
{
	char *end;

	if (strncmp(path, PROC, strlen(PROC)) != 0 || !isdigit((unsigned char)path[strlen(PROC)]))
		return 0;

	long pid = strtol(path + strlen(PROC), &end, 10);
	if (*end != '/' || pid > INT_MAX)
		return 0;
	*ret_rest = end + 1;
	return (pid_t)pid;
}
