/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the current task's floating-point registers are saved. */
#pragma once

#include <linux/mm.h>
#include <linux/sched.h>

#include "kmod/compat/features.h"

#ifdef CONFIG_X86_64
/* NULL if it cannot be found. */
static inline const struct fpu *current_fpu(void)
{
#if defined(x86_task_fpu)
	return x86_task_fpu(current);
#elif HAVE_X86_TASK_FPU
	/*
	 * With CONFIG_X86_DEBUG_FPU, x86_task_fpu() is a function that modules do not get. No type
	 * says that it follows the task; but it points into itself, unless AMX has made it grow.
	 */
	const struct fpu *fpu = (const struct fpu *)(current + 1);
	bool is_grown;

	if (fpu->fpstate == &fpu->__fpstate)
		return fpu;
	is_grown =
		fpu->__fpstate.size && is_vmalloc_addr(fpu->fpstate) && PAGE_ALIGNED(fpu->fpstate);
	return is_grown ? fpu : NULL;
#else
	return &current->thread.fpu;
#endif
}

static inline const union fpregs_state *fpu_saved_registers(const struct fpu *fpu)
{
#if HAVE_X86_FPSTATE
	return &fpu->fpstate->regs;
#else
	return &fpu->state;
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
