/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A hit's course: its budgets of actions and work, its failures, and its way from piece to piece.
 */
#pragma once

#include "runtime/exec/state.h"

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
enum tc_entry_kind { TC_ENTER_CALLED, TC_ENTER_BY_JUMP, TC_ENTER_RETURNING, TC_ENTER_RESUMED };

#define TC_CONTINUATION(insn, entry_kind) (((insn) + 1) << 3 | (entry_kind))
#define TC_CONTINUATION_INSN(continuation) (((continuation) >> 3) - 1)
#define TC_IS_CONTINUATION(value) ((value) >> 3)
#define TC_ENTRY_KIND_MASK 7

/* The entry of a handler that has several pieces or makes calls. The argument is its tc_routine. */
unsigned int tc_run_pieces(const void *context, const void *argument);

enum tc_result tc_run_from(struct tc_lane *lane, u32 next);

/* Arrays grow, so the default budget grows with the elements that a foreach goes through. */
void tc_credit_elements(struct tc_lane *lane, u64 count);

/* Once, at the start of a handler that a process is waiting for: allows what begin is allowed. */
void tc_extend_budget(struct tc_lane *lane);

/* The most work, in cost.h's units, with interrupts off; and between two looks at that. */
#define TC_MAX_ATOMIC_WORK 1500000
#define TC_FUEL 32768
#define TC_MEASURE_COST 7 /* of each word, in tc_charge_string() */

/*
 * Called when the fuel is spent. Pauses if the lane may sleep. Returns 0 if the lane has failed, or
 * does so now to be suspended or for too much work.
 */
u64 tc_refuel(struct tc_lane *lane);

static inline void tc_charge(struct tc_lane *lane, u64 cost)
{
	lane->fuel -= cost;
}

/*
 * For each step of an instruction that is_unbounded. If this returns false, give up in such a way
 * that the instruction can start again.
 */
static inline bool tc_spend(struct tc_lane *lane, u64 cost)
{
	tc_charge(lane, cost);
	return likely(lane->fuel >= 0) || tc_refuel(lane);
}

/* If may_sleep: lets interrupts and other tasks run. */
void tc_pause(struct tc_context *context);
/* For work that cannot be given up. */
void tc_pause_if_due(struct tc_lane *lane);

/* With a failure that has no message. */
static inline void tc_fail(struct tc_lane *lane, enum tc_failure failure)
{
	if (!lane->failure)
		lane->failure = failure;
}

/* For lowered code. */
void tc_start_budget(struct tc_lane *lane, u64 cost);
void tc_charge_string(struct tc_lane *lane, const char *string, u64 cost_per_byte);
void tc_fail_actions(struct tc_lane *lane);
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
