// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/shared_resource.h"

int shared_acquire(struct shared_resource *shared_resource, struct reason *why)
{
	int err;

	mutex_lock(&shared_resource->lock);
	err = shared_resource->users ? 0 : shared_resource->start(why);
	if (!err)
		shared_resource->users++;
	mutex_unlock(&shared_resource->lock);
	return err;
}

void shared_release(struct shared_resource *shared_resource)
{
	mutex_lock(&shared_resource->lock);
	if (!--shared_resource->users)
		shared_resource->stop();
	mutex_unlock(&shared_resource->lock);
}
