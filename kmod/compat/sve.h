/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The length in bytes of the vector registers that an arm64 thread has saved for SVE. */
#pragma once

#include <linux/sched.h>

#include "kmod/compat/features.h"

#if !HAVE_THREAD_GET_CUR_VL
static inline unsigned int thread_get_cur_vl(struct thread_struct *thread)
{
#if HAVE_THREAD_GET_SVE_VL
	return thread_get_sve_vl(thread);
#else
	return thread->sve_vl;
#endif
}
#endif
