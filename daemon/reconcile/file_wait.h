/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells when a file that a failed translation asked for has come or changed. inotify and mounts
 * say when to check, and a worker checks. It also checks now and then, since not all file systems
 * tell.
 */
#pragma once

#include "daemon/host/watches.h"
#include "daemon/worker/worker.h"

struct file_waiter;

struct file_wait {
	struct workers *workers;
	LIST_HEAD(, file_waiter) waiters;
	sd_event_source *inotify; /* NULL while nobody waits */
	sd_event_source *mounts;  /* likewise */
	int inotify_fd;		  /* a worker cannot ask sd-event for it */
	struct job *checking;
	struct timer timer;
	u64 checked_ns, pause_ns; /* the pause grows while events keep coming */
};

void file_wait_init(struct file_wait *file_wait, struct workers *workers);
/* All waiters have been freed. */
void file_wait_release(struct file_wait *file_wait);

/* Copies the files. changed() is to free the waiter, and no other. */
struct file_waiter *file_waiter_new(struct file_wait *file_wait, const path_state_list *files,
				    void (*changed)(void *arg), void *arg);
/* Accepts NULL. */
void file_waiter_free(struct file_waiter *waiter);
