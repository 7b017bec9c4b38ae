/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved floating-point registers of an x86 task. */
#pragma once

#include <asm/fpu/types.h>

#include "kmod/compat/features.h"

static inline const union fpregs_state *fpu_saved_registers(const struct fpu *fpu)
{
#if HAVE_X86_FPSTATE
	return &fpu->fpstate->regs;
#else
	return &fpu->state;
#endif
}
