/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the caller of x86-64 code that was built with frame pointers, and has been interrupted. The
 * frame pointer is still the caller's in a prologue, is so again in an epilogue, and a leaf may
 * never set it. The instructions ahead tell which: they are followed until one needs the frame,
 * makes it or returns. That takes no symbols or tables, and a bounded time.
 */
#pragma once

#include "runtime/stack/step_cache.h"
#include "runtime/stack/x86_decode.h"

#define TC_STEP_BY_FRAME_POINTER \
	((struct tc_step){       \
		.kind = TC_STEP_FROM_FP, .cfa_offset = 16, .ra_offset = -8, .fp_offset = -16 })

struct tc_x86_text {
	/* TC_X86_MAX_SIZE bytes, of which those that do not exist are int3. */
	void (*read)(const struct tc_x86_text *text, u64 address, u8 *ret);
	/* Whether code may call this without having a frame, as it does ftrace's trampolines. */
	bool (*needs_no_frame)(const struct tc_x86_text *text, u64 address);
	/* If a probe has replaced the instruction: the step from there, as it was found before. */
	bool (*find_probe)(const struct tc_x86_text *text, u64 address, struct tc_step *ret);
};

/*
 * The step from pc; TC_STEP_OTHER if the code does not tell. It is a guess if it takes an indirect
 * jump for a tail call.
 */
struct tc_step tc_x86_scan(const struct tc_x86_text *text, u64 pc, bool *ret_is_guess);
