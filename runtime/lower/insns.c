// SPDX-License-Identifier: GPL-2.0-or-later
/* Lowers the instructions that name no global. */
#include "runtime/builtins/core.h"
#include "runtime/builtins/regex.h"
#include "runtime/exec/output.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/lower/cost.h"
#include "runtime/lower/internal.h"

#define LOOP_COST 10
#define HISTOGRAM_ROW_SIZE 128
#define UNKNOWN_OUTPUT_SIZE (128U << 10)

/* The lane takes one of the five registers, and a string result another. */
#define TC_BUILTIN(name, result, arguments, flags, needs)                                   \
	static_assert(sizeof(TC_ARGUMENT_LETTERS arguments) <= 5 - RETURNS_STRING_##result, \
		      #name " takes too much");
#define RETURNS_STRING_l 0
#define RETURNS_STRING_k 0
#define RETURNS_STRING_v 0
#define RETURNS_STRING_s 1
#include "runtime/image/core.def"
#include "runtime/image/host.def"
#undef TC_BUILTIN

static const void *const builtin_functions[TC_BUILTIN_LIMIT] = {
#define TC_BUILTIN(name, result, arguments, flags, needs) [TC_BUILTIN_##name] = tc_builtin_##name,
#include "runtime/image/core.def"
#include "runtime/image/host.def"
#undef TC_BUILTIN
};

static void assign(struct tc_lowering *l, struct tc_address to, u32 operand)
{
	if (tc_operand_type(operand) != 's') {
		tc_store_operand(l, to, operand);
		return;
	}
	tc_emit_address(l->e, TC_R1, to);
	tc_load_operand(l, TC_R2, operand);
	tc_emit_call(l->e, tc_string_copy);
}

/* Follows a branch to `holds`, and stores whether that was taken. */
static void store_truth(struct tc_lowering *l, u32 holds)
{
	u32 done = tc_new_label(l->e);

	tc_emit_constant(l->e, TC_R0, 0);
	tc_emit_jump(l->e, done);
	tc_bind_label(l->e, holds);
	tc_emit_constant(l->e, TC_R0, 1);
	tc_bind_label(l->e, done);
	tc_store_result(l);
}

static void lower_unary(struct tc_lowering *l)
{
	tc_load_operand(l, TC_R0, l->operands[0]);
	if (l->insn->mode == TC_NOT) {
		u32 is_zero = tc_new_label(l->e);

		tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, is_zero);
		store_truth(l, is_zero);
		return;
	}
	if (l->insn->mode == TC_NEGATE)
		tc_emit_alu_immediate(l->e, BPF_NEG, TC_R0, 0);
	else
		tc_emit_alu_immediate(l->e, BPF_XOR, TC_R0, -1);
	tc_store_result(l);
}

/* BPF has no signed division before Linux 6.6, and what it has since can trap. */
static void lower_division(struct tc_lowering *l)
{
	tc_load_operand(l, TC_R1, l->operands[0]);
	tc_load_operand(l, TC_R2, l->operands[1]);
	tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R2, 0, tc_raising_label(l, tc_fail_division));
	tc_emit_call(l->e, l->insn->mode == TC_DIVIDE ? tc_divide : tc_modulo);
	tc_store_result(l);
}

static void lower_binary(struct tc_lowering *l)
{
	static const u8 ops[TC_BINARY_COUNT] = {
		[TC_ADD] = BPF_ADD,
		[TC_SUBTRACT] = BPF_SUB,
		[TC_MULTIPLY] = BPF_MUL,
		[TC_AND] = BPF_AND,
		[TC_OR] = BPF_OR,
		[TC_XOR] = BPF_XOR,
		[TC_SHIFT_LEFT] = BPF_LSH,
		[TC_SHIFT_RIGHT] = BPF_ARSH,
		[TC_SHIFT_RIGHT_UNSIGNED] = BPF_RSH,
	};
	u8 mode = l->insn->mode;
	bool is_shift = mode >= TC_SHIFT_LEFT;
	s32 value;

	if (mode == TC_DIVIDE || mode == TC_MODULO) {
		lower_division(l);
		return;
	}
	tc_load_operand(l, TC_R0, l->operands[0]);
	if (tc_is_small_constant(l, l->operands[1], &value)) {
		tc_emit_alu_immediate(l->e, ops[mode], TC_R0, is_shift ? value & 63 : value);
	} else {
		tc_load_operand(l, TC_R4, l->operands[1]);
		if (is_shift)
			tc_emit_alu_immediate(l->e, BPF_AND, TC_R4, 63);
		tc_emit_alu(l->e, ops[mode], TC_R0, TC_R4);
	}
	tc_store_result(l);
}

static void branch_on(struct tc_lowering *l, enum tc_comparison comparison, u32 label)
{
	static const u8 ops[TC_COMPARISON_COUNT] = {
		[TC_EQ] = BPF_JEQ,  [TC_NE] = BPF_JNE,	[TC_LT] = BPF_JSLT,
		[TC_GE] = BPF_JSGE, [TC_GT] = BPF_JSGT, [TC_LE] = BPF_JSLE,
	};
	u32 a = l->operands[0], b = l->operands[1];
	s32 value;

	if (tc_operand_type(a) != 'l') {
		tc_load_operand(l, TC_R1, a);
		tc_load_operand(l, TC_R2, b);
		if (tc_operand_type(a) == 's')
			tc_emit_call(l->e, tc_string_compare);
		else
			tc_emit_call(l->e, tc_stack_order);
		tc_emit_branch_immediate(l->e, ops[comparison], TC_R0, 0, label);
	} else if (tc_is_small_constant(l, b, &value)) {
		tc_load_operand(l, TC_R0, a);
		tc_emit_branch_immediate(l->e, ops[comparison], TC_R0, value, label);
	} else {
		tc_load_operand(l, TC_R0, b);
		tc_load_operand(l, TC_R1, a);
		tc_emit_branch(l->e, ops[comparison], TC_R1, TC_R0, label);
	}
}

static void lower_compare(struct tc_lowering *l)
{
	u32 holds = tc_new_label(l->e);

	branch_on(l, l->insn->mode, holds);
	store_truth(l, holds);
}

static void lower_concat(struct tc_lowering *l)
{
	u32 result = l->insn->result;

	if (l->operands[0] == result && l->operands[1] != result) {
		tc_load_operand(l, TC_R2, result);
		tc_load_operand(l, TC_R3, l->operands[1]);
		tc_call_with_lane(l, tc_string_append);
		return;
	}
	tc_load_result_buffer(l, TC_R2);
	tc_load_operand(l, TC_R3, l->operands[0]);
	tc_load_operand(l, TC_R4, l->operands[1]);
	tc_call_with_lane(l, tc_string_concat);
	tc_keep_result_buffer(l);
}

static void lower_jump(struct tc_lowering *l)
{
	if (l->insn->target <= l->at) {
		if (l->routine->uses_fuel)
			tc_lower_spending(l, LOOP_COST + l->costs[l->at + 1] -
						     l->costs[l->insn->target]);
		tc_charge_action(l);
	}
	tc_emit_jump(l->e, tc_label_of(l, l->insn->target));
}

static void lower_jump_if(struct tc_lowering *l)
{
	u32 stays;

	if (l->insn->target > l->at) {
		branch_on(l, l->insn->mode, tc_label_of(l, l->insn->target));
		return;
	}
	stays = tc_new_label(l->e);
	branch_on(l, l->insn->mode ^ 1, stays);
	lower_jump(l);
	tc_bind_label(l->e, stays);
}

/* The callee's frame follows the caller's. */
static void push_frame(struct tc_lowering *l)
{
	const struct tc_function *callee = &l->program->image.functions[l->insn->index];
	u32 frame = l->routine->frame_size, passed[TC_SLOT_KINDS] = {};

	if (tc_is_handler(l)) {
		tc_emit_store_immediate(l->e, BPF_W, TC_IN_HEADER(l, frame, depth), 1);
	} else {
		tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_HEADER(l, 0, depth));
		tc_emit_branch_immediate(l->e, BPF_JSGE, TC_R0, l->program->limits.max_nesting,
					 tc_raising_label(l, tc_fail_nesting));
		tc_emit_alu_immediate(l->e, BPF_ADD, TC_R0, 1);
		tc_emit_store(l->e, BPF_W, TC_IN_HEADER(l, frame, depth), TC_R0);
	}
	for (u32 i = 0; i < l->insn->operand_count; i++) {
		enum tc_operand_kind kind = tc_slot_kind(tc_operand_type(l->operands[i]));
		u32 offset = tc_slot_offset(l->program, callee, TC_OPERAND(kind, passed[kind]++));

		assign(l, tc_in_frame(l, frame + offset), l->operands[i]);
	}
	if (l->program->routines[l->insn->index].declines)
		tc_emit_store_immediate(l->e, BPF_DW, TC_IN_HEADER(l, frame, declined), false);
	tc_emit_store_immediate(
		l->e, BPF_W, TC_IN_HEADER(l, frame, resume),
		TC_CONTINUATION(l->function->first_insn + l->at, TC_ENTER_RETURNING));
	tc_emit_address(l->e, TC_R0, tc_in_frame(l, frame));
	tc_emit_store(l->e, BPF_DW, TC_IN_LANE(frame), TC_R0);
}

static void lower_call(struct tc_lowering *l)
{
	const struct tc_insn *insn = l->insn;
	u32 frame = l->routine->frame_size;

	tc_lower_spending(l, l->program->routines[insn->index].cost);
	tc_charge_action(l);
	push_frame(l);
	tc_continue_at(l, l->program->image.functions[insn->index].first_insn, TC_ENTER_CALLED);

	tc_bind_label(l->e, tc_resume_label(l, l->at));
	if (!tc_is_handler(l)) {
		tc_emit_alu_immediate(l->e, BPF_SUB, TC_FRAME, frame);
		tc_emit_store(l->e, BPF_DW, TC_IN_LANE(frame), TC_FRAME);
	}
	tc_check_failure(l);
	if (l->program->routines[insn->index].declines) {
		tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_HEADER(l, frame, declined));
		tc_emit_branch_immediate(l->e, BPF_JNE, TC_R0, 0,
					 insn->target == TC_NONE ?
						 tc_raising_label(l, tc_fail_declined) :
						 tc_label_of(l, insn->target));
	}
	if (insn->result != TC_NONE) {
		tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_HEADER(l, frame, result));
		tc_store_result(l);
	}
}

static void lower_return(struct tc_lowering *l)
{
	u32 empty = tc_empty_operand(l, l->function->result);

	if (l->insn->op == TC_OP_DECLINE)
		tc_emit_store_immediate(l->e, BPF_DW, TC_IN_HEADER(l, 0, declined), true);
	else if (l->function->result != 'v')
		tc_store_operand(l, TC_IN_HEADER(l, 0, result),
				 l->insn->operand_count ? l->operands[0] : empty);
	if (l->at != l->end - 1)
		tc_emit_jump(l->e, tc_leave_label(l));
}

void tc_call_builtin(struct tc_lowering *l)
{
	const struct tc_builtin_info *info = tc_builtin_info(l->insn->index);
	enum tc_register next = TC_R2;

	if (info->result == 's')
		tc_load_result_buffer(l, next++);
	for (u32 i = 0; i < l->insn->operand_count; i++)
		tc_load_operand(l, next++, l->operands[i]);
	tc_call_with_lane(l, builtin_functions[l->insn->index]);
	if (info->flags & TC_MAY_FAIL || tc_insn_cost(l->program, l->insn).is_unbounded)
		tc_check_failure(l);
}

static void lower_builtin(struct tc_lowering *l)
{
	if (tc_lower_inline_builtin(l))
		return;
	tc_call_builtin(l);
	if (tc_builtin_info(l->insn->index)->result == 's')
		tc_keep_result_buffer(l);
	else
		tc_store_result(l);
}

/* Keeps in R0 the end of what has been written, less `ahead`. */
static void write_record(struct tc_lowering *l)
{
	s32 ahead = 0;

	for (u32 i = 0; i < l->insn->operand_count; i++) {
		if (tc_operand_type(l->operands[i]) == 's') {
			assign(l, TC_AT(TC_R0, ahead), l->operands[i]);
			ahead = 0;
		} else {
			tc_load_operand(l, TC_R1, l->operands[i]);
			tc_emit_store(l->e, BPF_DW, TC_AT(TC_R0, ahead), TC_R1);
			ahead += sizeof(s64);
		}
	}
	tc_emit_address(l->e, TC_R0, TC_AT(TC_R0, ahead));
	tc_emit_load(l->e, BPF_DW, TC_R1, TC_IN_LANE(open_record));
	tc_emit_alu(l->e, BPF_SUB, TC_R0, TC_R1);
	tc_emit_store(l->e, BPF_W, TC_AT(TC_R1, offsetof(struct tc_record, size)), TC_R0);
	tc_emit_load(l->e, BPF_DW, TC_R1, TC_IN_LANE(context.ring.next));
	tc_emit_alu(l->e, BPF_ADD, TC_R1, TC_R0);
	tc_emit_store(l->e, BPF_DW, TC_IN_LANE(context.ring.next), TC_R1);
}

/* Writes straight to the ring and goes to `done`, unless there is little room. */
static void try_printing_directly(struct tc_lowering *l, const struct tc_printer *printer, u32 done)
{
	u32 no_room = tc_new_label(l->e);

	tc_emit_pointer(l->e, TC_R2, printer);
	tc_call_with_lane(l, tc_print_open);
	tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, no_room);
	write_record(l);
	tc_emit_jump(l->e, done);
	tc_bind_label(l->e, no_room);
}

static void lower_print(struct tc_lowering *l)
{
	const struct tc_printer *printer = &l->program->printers[l->insn->index];
	bool to_string = l->insn->result != TC_NONE;
	u32 done = tc_new_label(l->e);

	if (!to_string && !printer->reads_memory && printer->max_size)
		try_printing_directly(l, printer, done);
	tc_pass_values(l, l->insn->operand_count);
	tc_emit_pointer(l->e, TC_R2, printer);
	if (to_string) {
		tc_load_result_buffer(l, TC_R3);
		tc_call_with_lane(l, tc_sprint);
	} else {
		tc_call_with_lane(l, printer->reads_memory ? tc_print_formatted : tc_print);
	}
	if (printer->reads_memory)
		tc_check_failure(l);
	if (to_string)
		tc_keep_result_buffer(l);
	tc_bind_label(l->e, done);
}

static void lower_move(struct tc_lowering *l)
{
	assign(l, tc_slot_address(l, l->insn->result), l->operands[0]);
}

static void lower_caught(struct tc_lowering *l)
{
	tc_load_operand(l, TC_R2, l->insn->result);
	tc_call_with_lane(l, tc_caught);
}

static void lower_match(struct tc_lowering *l)
{
	tc_emit_pointer(l->e, TC_R2, &l->program->image.regexes[l->insn->index]);
	tc_load_operand(l, TC_R3, l->operands[0]);
	tc_call_with_lane(l, tc_match);
	tc_check_failure(l);
	tc_store_result(l);
}

/* The most that the instruction can print. */
static u64 output_size(const struct tc_lowering *l)
{
	const struct tc_program *program = l->program;
	const struct tc_insn *insn = l->insn;
	u64 value_size = max_t(u64, program->string_stride,
			       sizeof(struct tc_stack_record) +
				       program->limits.max_backtrace * sizeof(struct tc_frame));

	if (insn->op == TC_OP_PRINT_HISTOGRAM)
		return (program->variables[insn->index].buckets + 2) * HISTOGRAM_ROW_SIZE;
	if (insn->op == TC_OP_PRINT && !program->printers[insn->index].reads_memory)
		return program->printers[insn->index].max_size ?: insn->operand_count * value_size;
	if (insn->op == TC_OP_BUILTIN && insn->index != TC_BUILTIN_commit &&
	    insn->index != TC_BUILTIN_companion_call)
		return sizeof(struct tc_record) + value_size;
	return UNKNOWN_OUTPUT_SIZE;
}

void tc_lower_insn(struct tc_lowering *l)
{
	static void (*const lowerers[TC_OP_COUNT])(struct tc_lowering * l) = {
		[TC_OP_MOVE] = lower_move,	 [TC_OP_UNARY] = lower_unary,
		[TC_OP_BINARY] = lower_binary,	 [TC_OP_COMPARE] = lower_compare,
		[TC_OP_CONCAT] = lower_concat,	 [TC_OP_JUMP] = lower_jump,
		[TC_OP_JUMP_IF] = lower_jump_if, [TC_OP_CALL] = lower_call,
		[TC_OP_RETURN] = lower_return,	 [TC_OP_DECLINE] = lower_return,
		[TC_OP_BUILTIN] = lower_builtin, [TC_OP_CAUGHT] = lower_caught,
		[TC_OP_PRINT] = lower_print,	 [TC_OP_MATCH] = lower_match,
	};
	u32 pairing = tc_pairing_mode(l->program, l->insn);
	u32 skipped = pairing & TC_NEEDS_PAIRING ? tc_skip_if_unpaired(l) : TC_NONE;

	if (pairing & TC_BEGINS_PAIRING)
		tc_begin_pairing(l);
	if (l->routine->is_preemptible && tc_insn_prints(l->insn)) {
		tc_emit_constant(l->e, TC_R2, output_size(l));
		tc_call_with_lane(l, tc_output_expect);
		tc_check_failure(l);
	}
	if (tc_op_names_global(l->insn->op))
		tc_lower_global_insn(l);
	else
		lowerers[l->insn->op](l);
	if (skipped != TC_NONE)
		tc_bind_label(l->e, skipped);
}
