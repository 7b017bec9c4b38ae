// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/signal_frame.h"

#include <asm/segment.h>

/* The outermost frame lies at the top of the stack, below the saved FPU state. */
#define REACH (16U << 10)

static bool read_frame_64(struct tc_walk *walk, u64 at, u64 *sp)
{
	return is_context_of_signal_stack(walk, at) &&
	       READ_FIELD(walk, at, struct ucontext, uc_mcontext.sp, sp);
}

/* There may be no ucontext, but the sigcontext has the stack pointer twice. */
static bool read_frame_32(struct tc_walk *walk, u64 at, u64 *sp)
{
	u64 segment, again;

	return READ_FIELD(walk, at, struct sigcontext_32, cs, &segment) && segment == __USER32_CS &&
	       READ_FIELD(walk, at, struct sigcontext_32, sp, sp) &&
	       READ_FIELD(walk, at, struct sigcontext_32, sp_at_signal, &again) && *sp &&
	       again == *sp;
}

bool find_interrupted_sp(struct tc_walk *walk, struct tc_stack_span signal_stack, u64 *ret)
{
	u64 word_size = walk->registers.word_size;

	for (u64 at = round_down(signal_stack.top, word_size);
	     at >= signal_stack.sp && signal_stack.top - at < REACH; at -= word_size)
		if (walk->machine == TC_MACHINE_I386 ? read_frame_32(walk, at, ret) :
						       read_frame_64(walk, at, ret))
			return true;
	return false;
}
