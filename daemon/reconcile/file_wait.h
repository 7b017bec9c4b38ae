/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells when a file that a failed translation asked for has come or changed. inotify and mounts
 * say when to look, and a worker looks. It also looks now and then, since not all file systems
 * tell.
 */
#pragma once

#include "daemon/trace/trace.h"

struct waiter;

struct awaiting {
	struct workers *workers;
	LIST_HEAD(, waiter) waiters;
	sd_event_source *inotify; /* NULL while nobody waits */
	sd_event_source *mounts;  /* likewise */
	int inotify_fd;		  /* a worker cannot ask sd-event for it */
	struct job *looking;
	struct timer timer;
	u64 looked_ns, pause_ns; /* the pause grows while events keep coming */
};

void awaiting_init(struct awaiting *awaiting, struct workers *workers);
/* All waiters have been freed. */
void awaiting_release(struct awaiting *awaiting);

/* Copies the files. changed() is to free the waiter, and no other. */
struct waiter *waiter_new(struct awaiting *awaiting, const sighting_list *files,
			  void (*changed)(void *arg), void *arg);
/* Accepts NULL. */
void waiter_free(struct waiter *waiter);
