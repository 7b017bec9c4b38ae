/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the module has to tell the daemon. Events are a set, not a queue: a second one for the same
 * subject merges with the first, so a stalled daemon costs little and misses nothing.
 */
#pragma once

#include <linux/poll.h>

#include "uapi/tracectl.h"

/* Process context; does not sleep. Does nothing while nobody watches. */
void event_post(enum tc_event_type type, u32 id);

bool events_are_watched(void);
/* Returns -EBUSY if there is a watcher already. */
int events_watch(void);
void events_unwatch(void);

/* announce_all posts an event for every subject: for a new watcher, or after one was lost. */
ssize_t events_read(char __user *buffer, size_t size, bool may_block, void (*announce_all)(void));
__poll_t events_poll(struct file *file, poll_table *table);
