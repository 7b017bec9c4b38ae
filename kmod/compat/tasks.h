/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tasks and their ids, by the newest names. */
#pragma once

#include <linux/idr.h>
#include <linux/pid_namespace.h>
#include <linux/sched.h>

#include "kmod/compat/features.h"

/* Linux 5.14 added the test, and renamed the member. */
#ifdef task_is_running
#define TASK_STATE(task) ((task)->__state)
#else
#define TASK_STATE(task) ((task)->state)
#define task_is_running(task) (READ_ONCE(TASK_STATE(task)) == TASK_RUNNING)
#endif

#if !HAVE_FIND_GE_PID
#define find_ge_pid(number, namespace) \
	((struct pid *)idr_get_next(&(namespace)->idr, &(int){ number }))
#endif
