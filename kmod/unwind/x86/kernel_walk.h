/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A walk up a kernel stack, and the interface of its native unwinder: the method for which the
 * kernel was built. Kbuild links orc_walk.c or frame_pointer_walk.c. Any context, under RCU.
 */
#pragma once

#include <asm/unwind.h>

#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/maps/ranges.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/graph_tracer.h"

struct native_frame {
	struct origin at;
	struct pt_regs *regs; /* all that the code had when it was interrupted; or NULL */
	bool is_return;
	enum tc_found_by found_by;
};

struct kernel_walk {
	struct tc_walk walk;
	const struct ranges *ranges;
	/* At the frame where the tables take over: all registers, or NULL and only these two. */
	struct pt_regs *regs;
	u64 sp, fp;
#ifdef CONFIG_UNWINDER_ORC
	struct unwind_state native;
	struct pt_regs made_up;
#else
	struct frame_chain {
		struct task_struct *task;
		struct native_frame frame;
		enum tc_stack_end end; /* TC_END_COUNT while it stands at that frame */
		bool is_diverted;
		bool may_lack_record; /* although the frame has made a call */
		u64 low, high;	      /* of the stack that was read last */
	} chain;
#endif
};

/* Whether a return address of the task may be the trampoline of a return probe or of ftrace. */
static inline bool has_diverted_returns(const struct task_struct *task)
{
	return kretprobes_may_have_calls_of(task) || graph_tracer_has_calls_of(task);
}

/* Where the call returns to whose return address, saved at slot, is address; 0 if it is hidden. */
static inline u64 true_return(const struct task_struct *task, u64 slot, u64 address)
{
	return graph_tracer_true_return(task, slot, kretprobe_true_return(task, slot, address));
}

/* These leave the native unwinder at the caller of a frame of the current task. */
void native_start_above(struct kernel_walk *self, const struct native_frame *frame);
/* Of the function that has noted at. */
void native_start_above_callback(struct kernel_walk *self, const struct origin *at);
/* Of the function whose __builtin_frame_address() this is. */
void native_start_above_address(struct kernel_walk *self, u64 frame_address);

/* Leaves it at the innermost frame of a task that is not running. */
void native_start_at_sleeper(struct kernel_walk *self, struct task_struct *task);

/* The frame at which it stands. Returns false, and why, if the stack has ended before. */
bool native_get_frame(struct kernel_walk *self, struct native_frame *ret,
		      enum tc_stack_end *ret_end);
void native_step(struct kernel_walk *self);

/* Adds the frame at which it stands, and all its callers. */
enum tc_stack_end native_walk_on(struct kernel_walk *self);

/*
 * On a CPU's lane, and faster than the above. Both add all frames of the current stack. regs are
 * those at the innermost one, or NULL if only at is known.
 */
enum tc_stack_end native_walk_from(struct kernel_walk *self, const struct origin *at,
				   struct pt_regs *regs);
enum tc_stack_end native_walk_above_callback(struct kernel_walk *self, const struct origin *at);
