// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/watches.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "daemon/loop/timer.h"

#define HOST_ROOT "/proc/1/root"

void wire_file_version(struct wire *wire, struct file_version *version)
{
	wire_u64(wire, &version->device);
	wire_u64(wire, &version->inode);
	wire_u64(wire, &version->size);
	wire_u64(wire, &version->modified_ns);
}

struct file_version file_version_of(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct file_version){ status.st_dev, status.st_ino, status.st_size,
				      status.st_mtim.tv_sec * NSEC_PER_SEC +
					      status.st_mtim.tv_nsec };
}

void host_watch_folders(int inotify, const char *path, u32 events)
{
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		AUTO(freep) char *folder = xasprintf(HOST_ROOT "%.*s/", (int)(slash - path), path);

		inotify_add_watch(inotify, folder, events | IN_ONLYDIR);
	}
}

static sd_event_source *source_new(sd_event *event, int fd, uint32_t events,
				   sd_event_io_handler_t handler, void *arg)
{
	sd_event_source *source = NULL;

	if (fd < 0)
		return NULL;
	must_succeed(sd_event_add_io(event, &source, fd, events, handler, arg));
	must_succeed(sd_event_source_set_io_fd_own(source, true));
	return source;
}

sd_event_source *inotify_source_new(sd_event *event, sd_event_io_handler_t on_input, void *arg)
{
	return source_new(event, inotify_init1(IN_NONBLOCK | IN_CLOEXEC), EPOLLIN, on_input, arg);
}

/* The file is always readable, so only the edges count. */
sd_event_source *mounts_source_new(sd_event *event, sd_event_io_handler_t on_change, void *arg)
{
	return source_new(event, open("/proc/1/mountinfo", O_RDONLY | O_CLOEXEC), EPOLLIN | EPOLLET,
			  on_change, arg);
}

void inotify_read_events(int fd, void (*visit)(const struct inotify_event *event, void *arg),
			 void *arg)
{
	_Alignas(struct inotify_event) char bytes[8192];
	ssize_t size = read(fd, bytes, sizeof(bytes));
	const struct inotify_event *event;

	for (ssize_t at = 0; at < size; at += (ssize_t)sizeof(*event) + event->len) {
		event = (const struct inotify_event *)(bytes + at);
		visit(event, arg);
	}
}

bool path_has_component(const char *path, const char *name)
{
	size_t length = strlen(name);

	for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
		if (!strncmp(slash + 1, name, length) && strchr("/", slash[1 + length]))
			return true;
	return false;
}
