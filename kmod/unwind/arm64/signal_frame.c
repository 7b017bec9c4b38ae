// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/signal_frame.h"

/* A frame grows with the vector registers that the program has used, up to about this. */
#define REACH (96U << 10)
#define STACK_ALIGNMENT 16

bool find_interrupted_sp(struct tc_walk *walk, struct tc_stack_span signal_stack, u64 *ret)
{
	for (u64 at = round_down(signal_stack.top, STACK_ALIGNMENT);
	     at > signal_stack.sp && signal_stack.top - at < REACH; at -= STACK_ALIGNMENT)
		if (is_context_of_signal_stack(walk, at))
			return READ_FIELD(walk, at, struct ucontext, uc_mcontext.sp, ret);
	return false;
}
