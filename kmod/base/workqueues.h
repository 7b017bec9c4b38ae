/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/workqueue.h>

/* For work that may wait long. Drained before the module goes. */
extern struct workqueue_struct *tracectl_workqueue;
/* For short work that handlers depend on. No busy CPU holds it up, and few tasks do. */
extern struct workqueue_struct *tracectl_urgent_workqueue;

int workqueues_init(void);
void workqueues_exit(void);
