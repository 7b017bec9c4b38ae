/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction of x86-64 or i386 does to its function's frame. */
#pragma once

#include <stdint.h>

#include "runtime/tables/unwind.h"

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

enum x86_flow {
	X86_GOES_ON,
	X86_PADS,
	X86_CALLS,
	X86_BRANCHES,
	X86_JUMPS,
	X86_JUMPS_INDIRECTLY,
	X86_RETURNS,
	X86_TRAPS,
};

struct x86_step {
	enum x86_flow flow;
	u32 size;
	bool uses_callers_frame; /* which no function that keeps to the ABI does */
	bool has_target;
	s32 target; /* from the instruction's start */
};

/* Changes frame to what holds after the instruction. False if there is no valid one. */
bool x86_frame_step(enum tc_machine machine, const u8 *code, size_t size, struct x86_frame *frame,
		    struct x86_step *ret);
