/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Something that its first user sets up, and its last takes down. */
#pragma once

#include <linux/mutex.h>

#include "kmod/base/reason.h"

struct shared_resource {
	struct mutex lock; /* held across start and stop */
	u32 users;
	int (*start)(struct reason *why);
	void (*stop)(void);
};

#define DEFINE_SHARED(name, start_function, stop_function)                      \
	struct shared_resource name = { .lock = __MUTEX_INITIALIZER(name.lock), \
					.start = (start_function),              \
					.stop = (stop_function) }

/* Both may sleep. why is only handed to start. */
int shared_acquire(struct shared_resource *shared, struct reason *why);
void shared_release(struct shared_resource *shared);
