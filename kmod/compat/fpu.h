/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the current task's floating-point registers are saved. */
#pragma once

#include <linux/sched.h>

#include "kmod/compat/features.h"

#ifdef CONFIG_X86_64
static inline const struct fpu *current_fpu(void)
{
#if HAVE_X86_TASK_FPU
	/* With CONFIG_X86_DEBUG_FPU, x86_task_fpu() is a function that modules may not have. */
	return (const struct fpu *)(current + 1);
#else
	return &current->thread.fpu;
#endif
}
#else
static inline bool current_saved_sve(void)
{
#if HAVE_THREAD_FP_TYPE
	return current->thread.fp_type == FP_STATE_SVE;
#else
	return test_thread_flag(TIF_SVE);
#endif
}
#endif
