// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * ORC's tables are not exported, so an entry is read by its effect: the kernel's unwinder takes one
 * step on a ruler, a made-up stack in which each word tells its own position.
 */
#include "kmod/unwind/x86/orc_steps.h"

#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <asm/unwind.h>

/* No address is like a mark, so an entry that follows a pointer fails. */
#define MARK 0x5400000000000000UL
#define MARKS_4(at) MARK + (at), MARK + (at) + 8, MARK + (at) + 16, MARK + (at) + 24
#define MARKS_16(at) MARKS_4(at), MARKS_4((at) + 32), MARKS_4((at) + 64), MARKS_4((at) + 96)
#define MARKS_64(at) MARKS_16(at), MARKS_16((at) + 128), MARKS_16((at) + 256), MARKS_16((at) + 384)

static const unsigned long ruler[] = { MARKS_64(0), MARKS_64(512), MARKS_64(1024), MARKS_64(1536) };

/* A step from the ruler's start, with the frame pointer fp bytes further. The CFA counts alike. */
static struct tc_step measure(const struct tc_frame *frame, unsigned long fp)
{
	const unsigned long start = (unsigned long)ruler;
	struct tc_step step = { .kind = TC_STEP_OTHER };
	struct unwind_state state = {
		.stack_info = { .type = STACK_TYPE_TASK,
				.begin = (void *)start,
				.end = (void *)start + sizeof(ruler) },
		/* It warns only about the current task. Both of these last for ever. */
		.task = current == &init_task ? next_task(&init_task) : &init_task,
		.error = true,
		.signal = !frame->is_return,
		.ip = frame->pc,
		.sp = start,
		.bp = start + fp,
	};

	if (!unwind_next_frame(&state))
		return step;
	if (state.regs) {
		step.kind = state.full_regs ? TC_STEP_ENTRY : TC_STEP_OTHER;
		step.cfa_offset = (unsigned long)state.regs - start;
	} else if (!state.signal && state.sp - start - 1 < sizeof(ruler)) {
		step.kind = TC_STEP_FROM_SP;
		step.cfa_offset = state.sp - start;
		step.ra_offset = state.ip - MARK - step.cfa_offset;
		step.fp_offset = state.bp == start + fp ? 0 : state.bp - MARK - step.cfa_offset;
	}
	return step;
}

struct tc_step orc_step_of(const struct tc_frame *frame)
{
	/* What moves with the frame pointer counts from it. */
	const unsigned long fp = 256, shift = 64;
	struct tc_step step = measure(frame, fp), shifted = measure(frame, fp + shift);

	if (step.kind == TC_STEP_FROM_SP && shifted.cfa_offset == step.cfa_offset + shift &&
	    step.cfa_offset > fp) {
		step.kind = TC_STEP_FROM_FP;
		step.cfa_offset -= fp;
	} else if (shifted.cfa_offset != step.cfa_offset) {
		step.kind = TC_STEP_OTHER;
	}
	if (shifted.kind == TC_STEP_OTHER || shifted.fp_offset != step.fp_offset)
		step.kind = TC_STEP_OTHER;
	return step;
}
