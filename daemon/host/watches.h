/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Noticing that a path on the host has come to mean another file. */
#pragma once

#include <sys/inotify.h>
#include <systemd/sd-event.h>

#include "base/wire.h"
#include "runtime/platform.h"

struct file_version {
	u64 device, inode, size, modified_ns;
};

/* What was at a path when it was opened. */
struct path_state {
	const char *path;
	struct file_version version; /* zero if there was nothing */
	bool is_folder;
};

typedef VEC(struct path_state) path_state_list;

void wire_file_version(struct wire *wire, struct file_version *version);
/* For a worker. Zero if fd is negative. */
struct file_version file_version_of(int fd);
/* For a worker. Any folder on the way can be replaced, or a link in it, so all are watched. */
void host_watch_folders(int inotify, const char *path, u32 events);

/* A source that owns a new inotify descriptor; or NULL, with errno set. */
sd_event_source *inotify_source_new(sd_event *event, sd_event_io_handler_t on_input, void *arg);
/* Likewise, one that fires when anything is mounted or unmounted on the host. */
sd_event_source *mounts_source_new(sd_event *event, sd_event_io_handler_t on_change, void *arg);
void inotify_read_events(int fd, void (*visit)(const struct inotify_event *event, void *arg),
			 void *arg);
bool path_has_component(const char *path, const char *name);
