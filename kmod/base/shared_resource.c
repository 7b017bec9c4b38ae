// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/shared_resource.h"

int shared_acquire(struct shared_resource *shared, struct reason *why)
{
	int err;

	mutex_lock(&shared->lock);
	err = shared->users ? 0 : shared->start(why);
	if (!err)
		shared->users++;
	mutex_unlock(&shared->lock);
	return err;
}

void shared_release(struct shared_resource *shared)
{
	mutex_lock(&shared->lock);
	if (!--shared->users)
		shared->stop();
	mutex_unlock(&shared->lock);
}
