/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction of x86-64 or i386 does to its function's frame. */
#pragma once

#include <stdint.h>

#include "translator/instruction/semantics.h"

#define DEPTH_UNKNOWN INT32_MIN
#define SAVE_SAME 0
#define SAVE_LOST 1

/* The preserved registers that a walk follows. */
enum { PRESERVED_FP, PRESERVED_AUX, PRESERVED_COUNT };

struct x86_frame {
	s32 sp_depth, fp_depth;	    /* how far below the CFA those registers point */
	s16 saves[PRESERVED_COUNT]; /* from the CFA, or one of SAVE_* */
	u8 return_register;	/* the DWARF number of the one that has the return address, or 0 */
	bool may_be_new_thread; /* at a program's entry, or after a system call */
	bool is_outermost;
};

/* Its flow, but padding is FLOW_NOP, data FLOW_TRAP, and a call that only pushes FLOW_ON. */
enum flow x86_frame_flow(const struct instruction *instruction);
/* Whether it addresses memory by the caller's frame pointer, which the ABI rules out. */
bool x86_frame_uses_callers(enum tc_machine machine, const struct x86_frame *frame,
			    const struct semantics *semantics);
/* Changes frame to what holds after the instruction. */
void x86_frame_step(enum tc_machine machine, struct x86_frame *frame,
		    const struct semantics *semantics);
