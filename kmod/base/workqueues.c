// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/workqueues.h"

struct workqueue_struct *tracectl_workqueue, *tracectl_urgent_workqueue;

int workqueues_init(void)
{
	tracectl_workqueue = alloc_workqueue("tracectl", WQ_UNBOUND, 0);
	if (!tracectl_workqueue)
		return -ENOMEM;
	tracectl_urgent_workqueue = alloc_workqueue("tracectl-urgent", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (tracectl_urgent_workqueue)
		return 0;
	destroy_workqueue(tracectl_workqueue);
	return -ENOMEM;
}

void workqueues_exit(void)
{
	destroy_workqueue(tracectl_urgent_workqueue);
	destroy_workqueue(tracectl_workqueue);
}
