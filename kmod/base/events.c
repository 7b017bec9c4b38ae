// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/events.h"

#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "kmod/base/assert.h"

/* Indexed by type << 32 | id. */
static DEFINE_XARRAY(posted);
static DECLARE_WAIT_QUEUE_HEAD(watcher_wait);
static bool is_watched;
/* Set for a new watcher, and when there was no memory to post an event. */
static bool must_announce_all;

void event_post(enum tc_event_type type, u32 id)
{
	unsigned long index = (unsigned long)type << 32 | id;

	assert_in_task();
	xa_lock(&posted);
	if (is_watched &&
	    __xa_insert(&posted, index, xa_mk_value(0), GFP_ATOMIC | __GFP_NOWARN) == -ENOMEM)
		WRITE_ONCE(must_announce_all, true);
	xa_unlock(&posted);
	wake_up_interruptible(&watcher_wait);
}

bool events_are_watched(void)
{
	return READ_ONCE(is_watched);
}

int events_watch(void)
{
	if (xchg(&is_watched, true))
		return -EBUSY;
	WRITE_ONCE(must_announce_all, true);
	return 0;
}

void events_unwatch(void)
{
	xa_lock(&posted);
	WRITE_ONCE(is_watched, false);
	xa_unlock(&posted);
	xa_destroy(&posted);
}

static bool has_events(void)
{
	return !xa_empty(&posted) || READ_ONCE(must_announce_all);
}

ssize_t events_read(char __user *buffer, size_t size, bool may_block, void (*announce_all)(void))
{
	unsigned long index;
	size_t done = 0;
	void *entry;

	if (size < sizeof(struct tc_event))
		return -EINVAL;
	if (may_block && wait_event_interruptible(watcher_wait, has_events()))
		return -ERESTARTSYS;
	if (xchg(&must_announce_all, false))
		announce_all();

	xa_for_each(&posted, index, entry) {
		struct tc_event event = { .type = index >> 32, .id = (u32)index };

		if (size - done < sizeof(event))
			break;
		if (copy_to_user(buffer + done, &event, sizeof(event)))
			return done ? done : -EFAULT;
		/* The reader asks for the subject's state later, so a merged event is not lost. */
		xa_erase(&posted, index);
		done += sizeof(event);
	}
	return done ? done : -EAGAIN;
}

__poll_t events_poll(struct file *file, poll_table *table)
{
	poll_wait(file, &watcher_wait, table);
	return has_events() ? EPOLLIN | EPOLLRDNORM : 0;
}
