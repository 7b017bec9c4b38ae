// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/task/user_memory.h"

#include "kmod/base/workqueues.h"

DEFINE_STATIC_KEY_FALSE(user_reads_are_unguarded);

/* No header tells. But a kernel thread has no memory, so a guard refuses it even an empty read. */
static void look_for_guard(struct work_struct *work)
{
	char nothing;

	if (!copy_from_user_nofault(&nothing, NULL, 0))
		static_branch_enable(&user_reads_are_unguarded);
}

int user_memory_init(void)
{
	static DECLARE_WORK(work, look_for_guard);

	if (IS_ENABLED(CONFIG_X86_64)) {
		queue_work(tracectl_workqueue, &work);
		flush_work(&work);
	}
	return 0;
}
