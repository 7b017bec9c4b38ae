/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Few kernels export task_work_add(). For a task that is running and not exiting, it is a push. */
#pragma once

#include <linux/sched.h>
#include <linux/task_work.h>

/* Runs the work, which may sleep, before the current task returns to user space. */
static inline void current_task_work_add(struct callback_head *work)
{
	do
		work->next = READ_ONCE(current->task_works);
	while (cmpxchg(&current->task_works, work->next, work) != work->next);
	set_tsk_thread_flag(current, TIF_NOTIFY_RESUME);
}
