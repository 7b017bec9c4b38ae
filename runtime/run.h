/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hit's course: its action budget, its failures, and its way from piece to piece. */
#pragma once

#include "runtime/state.h"

/* The start of a function's frame. Its long, stack, iterator and string slots follow. */
struct tc_frame_header {
	u32 resume; /* the continuation in the caller */
	u32 depth;
	u64 declined;
	union tc_value result; /* a string stays in the frame, for the caller to copy at once */
};

/*
 * A piece returns either an enum tc_result or a continuation: an instruction of the image, and how
 * it is reached. So calls need neither the machine's stack nor BPF's own calls.
 */
enum tc_arrival { TC_ARRIVE_CALLED, TC_ARRIVE_BY_JUMP, TC_ARRIVE_RETURNING };

#define TC_CONTINUATION(insn, arrival) (((insn) + 1) << 2 | (arrival))
#define TC_CONTINUATION_INSN(continuation) (((continuation) >> 2) - 1)
#define TC_IS_CONTINUATION(value) ((value) >> 2)

/* The entry of a handler that has several pieces or makes calls. The argument is its tc_routine. */
unsigned int tc_run_pieces(const void *context, const void *argument);

/* Arrays grow, so the default budget grows with the elements that a foreach goes through. */
void tc_credit_elements(struct tc_lane *lane, u64 count);

/* Once, at the start of a handler that a process is waiting for: allows what begin is allowed. */
void tc_extend_budget(struct tc_lane *lane);
void tc_note_long_work(struct tc_lane *lane);

/* Call at each step of an instruction that can take long, such as a sort. */
static inline void tc_step(struct tc_lane *lane)
{
	if (unlikely(++lane->steps % 4096 == 0))
		tc_note_long_work(lane);
}

/* For lowered code. */
void tc_start_budget(struct tc_lane *lane);
void tc_refuel(struct tc_lane *lane);
void tc_clear_slots(char *first, u64 count, u64 stride);
void tc_fail_division(struct tc_lane *lane);
void tc_fail_nesting(struct tc_lane *lane);
void tc_fail_declined(struct tc_lane *lane);
void tc_fail_wrong_lane(struct tc_lane *lane);
/* Returns 0 if the failure is not one that can be caught. */
u64 tc_catch(struct tc_lane *lane);
void tc_caught(struct tc_lane *lane, char *to);
void tc_note_position(struct tc_lane *lane, u64 position);
/* Ends a handler that has failed, and returns its enum tc_result. */
u64 tc_report_failure(struct tc_lane *lane);
