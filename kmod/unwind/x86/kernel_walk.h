/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a walk up a kernel stack, and the part of it that ORC does. */
#pragma once

#include <asm/unwind.h>

#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/maps/ranges.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/graph_tracer.h"

struct kernel_walk {
	struct tc_walk walk;
	const struct ranges *ranges;
	/* At the frame where the tables take over: all registers, or NULL and only this one. */
	struct pt_regs *regs;
	u64 fp;
	struct unwind_state native;
	struct pt_regs made_up;
};

static inline struct pt_regs *make_up_registers(struct kernel_walk *self, u64 pc, u64 sp, u64 fp)
{
	self->made_up = (struct pt_regs){ .ip = pc, .sp = sp, .bp = fp, .cs = __KERNEL_CS };
	return &self->made_up;
}

/* Leaves the native unwinder at the caller of the frame that regs describe. */
static inline void start_native(struct kernel_walk *self, struct pt_regs *regs)
{
	__unwind_start(&self->native, current, regs, NULL);
}

/* Cached steps do not see through the trampolines of return probes and of function graphs. */
static inline bool has_diverted_returns(void)
{
	return kretprobes_may_have_calls_of(current) || graph_tracer_has_calls_of(current);
}

/* The native unwinder stops at the tracer's trampoline if it finds that behind a return probe's. */
static inline void pass_graph_tracer(struct unwind_state *native)
{
	if (graph_tracer_has_calls_of(native->task) && !native->regs)
		native->ip = graph_tracer_true_return(native->task,
						      native->sp - RETURN_ADDRESS_SIZE, native->ip);
}

static inline bool native_is_at_end(struct unwind_state *native, enum tc_stack_end *ret)
{
	if (unwind_done(native)) {
		*ret = unwind_error(native) ? TC_END_KERNEL_UNWINDER : TC_END_COMPLETE;
		return true;
	}
	*ret = TC_END_COMPLETE;
	return native->regs && user_mode(native->regs);
}

/* After code that ORC does not know, such as a BPF program, it has gone by the frame pointer. */
static inline enum tc_found_by native_found_by(struct unwind_state *native)
{
	return unwind_error(native) ? TC_FOUND_BY_FRAME_POINTER : TC_FOUND_BY_KERNEL;
}

/* Adds the frame at which the native unwinder stands, and all its callers. */
enum tc_stack_end walk_natively(struct kernel_walk *self);

/*
 * On a CPU's lane. The current stack as ORC sees it, with ORC's steps cached. regs are those at the
 * innermost frame, or NULL if only the origin is known.
 */
enum tc_stack_end walk_by_orc(struct kernel_walk *self, const struct origin *at,
			      struct pt_regs *regs);
