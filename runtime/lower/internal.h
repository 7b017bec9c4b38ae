/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function is cut into pieces, each a BPF program (run.h). Slots live in memory, and nothing is
 * kept in R0 to R5 from one instruction to the next. Unlikely paths are stubs after the body.
 */
#pragma once

#include "runtime/exec/run.h"
#include "runtime/lower/emit.h"
#include "runtime/lower/plan.h"

enum tc_stub_kind {
	TC_STUB_FAR_JUMP, /* to instruction `at`, in another piece */
	TC_STUB_FAILURE,  /* of instruction `at` */
	TC_STUB_RAISE,	  /* calls `function`, and goes to `failed` */
	TC_STUB_REFUEL,	  /* goes to `back` or to `failed` */
	TC_STUB_RESUME,	  /* to the instruction that was suspended */
	TC_STUB_LOCK,	  /* `at` locks are held; takes the rest and goes to `back` */
	TC_STUB_BUILTIN,  /* calls that of instruction `at`, and goes to `back` */
};

struct tc_stub {
	enum tc_stub_kind kind;
	u32 label, back, failed;
	u32 at;
	void (*function)(struct tc_lane *lane);
};

#define TC_MAX_STUBS 2048
#define TC_MAX_SLOTS_OF_KIND TC_MAX_WORD_SLOTS

enum tc_mark { TC_MARK_TARGET = 1 << 0, TC_MARK_FAR_TARGET = 1 << 1 };

struct tc_lowering {
	struct tc_program *program;
	struct tc_emitter *e;

	/* The function. Instructions count from its first. */
	const struct tc_function *function;
	const struct tc_routine *routine;
	const struct tc_insn *insns;
	u8 *marks;   /* each instruction's enum tc_mark */
	u32 lock_at; /* the instructions before this one run without locks */
	u64 *costs;  /* for each instruction, the fixed costs of those before it */
	u64 worst;   /* the most that the instructions so far can cost, were there no loops */
	/*
	 * For each slot: the run of instructions that wrote it last, and whether it starts empty.
	 */
	u32 written_in[TC_SLOT_KINDS][TC_MAX_SLOTS_OF_KIND];
	bool is_cleared[TC_SLOT_KINDS][TC_MAX_SLOTS_OF_KIND];

	/*
	 * The piece. Label n is at instruction first + n, and label end - first + n after its call.
	 */
	u32 first, end;
	u32 lock_label, leave_label, leave_unlocked_label, fail_label, fail_unlocked_label;
	u32 stub_count;
	struct tc_stub stubs[TC_MAX_STUBS];

	/* The instruction. */
	u32 at;
	const struct tc_insn *insn;
	const u32 *operands;
	u32 failure_label; /* or TC_NONE, until it is needed */
};

#define TC_IN_LANE(field) TC_AT(TC_LANE, offsetof(struct tc_lane, field))
#define TC_IN_HEADER(l, frame, field) \
	tc_in_frame(l, (frame) + offsetof(struct tc_frame_header, field))

static inline bool tc_is_handler(const struct tc_lowering *l)
{
	return l->function->flags;
}

/* A handler's frame is at a fixed offset in the lane, which saves a register. */
static inline struct tc_address tc_in_frame(const struct tc_lowering *l, u32 offset)
{
	return tc_is_handler(l) ? TC_AT(TC_LANE, l->program->frames_offset + offset) :
				  TC_AT(TC_FRAME, offset);
}

static inline struct tc_address tc_slot_address(const struct tc_lowering *l, u32 slot)
{
	return tc_in_frame(l, tc_slot_offset(l->program, l->function, slot));
}

static inline u32 tc_resume_label(const struct tc_lowering *l, u32 at)
{
	return l->end - l->first + at - l->first;
}

static inline void tc_seek_insn(struct tc_lowering *l, u32 at)
{
	l->at = at;
	l->insn = &l->insns[at];
	l->operands = tc_insn_operands(&l->program->image, l->insn);
	l->failure_label = TC_NONE;
}

/* Calls a function whose first parameter is the lane. */
static inline void tc_call_with_lane(struct tc_lowering *l, const void *function)
{
	tc_emit_alu(l->e, BPF_MOV, TC_R1, TC_LANE);
	tc_emit_call(l->e, function);
}

/* flow.c */
u32 tc_add_stub(struct tc_lowering *l, struct tc_stub stub);
void tc_lower_stubs(struct tc_lowering *l);
bool tc_leaves_handler(const struct tc_lowering *l, u32 target);
u32 tc_label_of(struct tc_lowering *l, u32 target);
u32 tc_leave_label(const struct tc_lowering *l);
u32 tc_failure_label(struct tc_lowering *l);
/* A label at which the instruction fails, with the error that the function raises. */
u32 tc_raising_label(struct tc_lowering *l, void (*function)(struct tc_lane *lane));
/* Keeps R0. */
void tc_check_failure(struct tc_lowering *l);
void tc_charge_action(struct tc_lowering *l);
void tc_continue_at(struct tc_lowering *l, u32 insn, enum tc_entry_kind entry_kind);

/* fuel.c. These do nothing in a function that uses no fuel. */
void tc_sum_costs(struct tc_lowering *l);
/* Takes the cost from the fuel, and looks at what is left. */
void tc_lower_spending(struct tc_lowering *l, u64 cost);
/* Around each instruction. */
void tc_lower_fuel_before(struct tc_lowering *l);
void tc_lower_fuel_after(struct tc_lowering *l);

/* frame.c */
void tc_analyze_function(struct tc_lowering *l, u32 first_piece_end);
void tc_lower_entry(struct tc_lowering *l);
void tc_lower_locking(struct tc_lowering *l);
void tc_lower_exits(struct tc_lowering *l);

/* operands.c */
u32 tc_empty_operand(const struct tc_lowering *l, char type);
bool tc_is_small_constant(const struct tc_lowering *l, u32 operand, s32 *ret);
/* Loads a long or a stack, or the address of a string or an iterator. */
void tc_load_operand(struct tc_lowering *l, enum tc_register to, u32 operand);
/* Stores that same word, by way of R0. */
void tc_store_operand(struct tc_lowering *l, struct tc_address to, u32 operand);
/* Puts the first operands in lane->values, and returns which of them are wildcards. */
u32 tc_pass_values(struct tc_lowering *l, u32 count);
/* Stores R0 as the result, if there is one. For a string, R0 is its address. */
void tc_store_result(struct tc_lowering *l);
/* For a function that writes a string: where it should, and what to do once it has succeeded. */
void tc_load_result_buffer(struct tc_lowering *l, enum tc_register to);
void tc_keep_result_buffer(struct tc_lowering *l);

/* inline_builtins.c. Returns false if the built-in has to be called. */
bool tc_lower_inline_builtin(struct tc_lowering *l);

/* insns.c and globals.c */
/* Leaves a result that is no string in R0. */
void tc_call_builtin(struct tc_lowering *l);
void tc_lower_insn(struct tc_lowering *l);
void tc_lower_global_insn(struct tc_lowering *l);

/* pairing.c */

/* The instruction's enum tc_pairing_mode, as far as that can apply to it. */
u32 tc_pairing_mode(const struct tc_program *program, const struct tc_insn *insn);
void tc_begin_pairing(struct tc_lowering *l);
/* Each returns a label, for the caller to place after what is skipped. */
u32 tc_skip_without_gaps(struct tc_lowering *l);
u32 tc_skip_if_unpaired(struct tc_lowering *l);
