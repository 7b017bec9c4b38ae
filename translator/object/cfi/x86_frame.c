// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/x86_frame.h"

struct step {
	struct tc_machine_registers numbers;
	struct x86_frame before; /* an instruction's transfers happen at once */
	struct x86_frame *frame;
};

/* One of PRESERVED_*, or -1. */
static int preserved_index(const struct step *step, u8 number)
{
	if (number == step->numbers.fp)
		return PRESERVED_FP;
	return number == step->numbers.aux ? PRESERVED_AUX : -1;
}

static s32 deeper(s32 depth, s64 bytes)
{
	s64 sum = depth + bytes;

	return depth != DEPTH_UNKNOWN && sum == (s32)sum ? (s32)sum : DEPTH_UNKNOWN;
}

static s32 depth_of_register(const struct step *step, u8 number)
{
	if (number == step->numbers.sp)
		return step->before.sp_depth;
	return number == step->numbers.fp ? step->before.fp_depth : DEPTH_UNKNOWN;
}

static s32 depth_of_memory(const struct step *step, const struct transfer_operand *memory)
{
	return deeper(depth_of_register(step, memory->number), -memory->offset);
}

static bool is_word(const struct step *step, const struct transfer_operand *operand,
		    enum operand_kind kind)
{
	return operand->kind == kind && operand->size == step->numbers.word_size;
}

/* Where the value that it puts into a register points. */
static s32 depth_of_result(const struct step *step, const struct transfer *transfer)
{
	if (!is_word(step, &transfer->to, OPERAND_REGISTER) ||
	    !is_word(step, &transfer->left, OPERAND_REGISTER))
		return DEPTH_UNKNOWN;

	s32 depth = depth_of_register(step, transfer->left.number);
	if (transfer->op == TRANSFER_COPY)
		return depth;
	if (transfer->right.kind != OPERAND_CONSTANT)
		return DEPTH_UNKNOWN;
	if (transfer->op == TRANSFER_ADD)
		return deeper(depth, -transfer->right.offset);
	return transfer->op == TRANSFER_SUBTRACT ? deeper(depth, transfer->right.offset) :
						   DEPTH_UNKNOWN;
}

/* The register gets a value that points so far below the CFA. */
static void assign(const struct step *step, u8 number, s32 depth)
{
	struct x86_frame *frame = step->frame;
	int index = preserved_index(step, number);

	if (number == step->numbers.sp)
		frame->sp_depth = depth;
	if (number == step->numbers.fp)
		frame->fp_depth = depth;
	if (index >= 0 && frame->saves[index] == SAVE_SAME)
		frame->saves[index] = SAVE_LOST;
	if (number == frame->return_register)
		frame->return_register = 0;
}

static void store(const struct step *step, u8 number, s32 depth)
{
	int index = preserved_index(step, number);

	if (index >= 0 && step->before.saves[index] == SAVE_SAME && depth > 0 && depth <= INT16_MAX)
		step->frame->saves[index] = (s16)-depth;
}

/* vfork() keeps its return address in one of these. */
static bool may_hold_return_address(const struct step *step, u8 number)
{
	if (step->numbers.word_size == sizeof(u32))
		return number == DWARF_ECX || number == DWARF_EDX;
	return number == DWARF_RDX || number == DWARF_RDI;
}

static void load(const struct step *step, u8 number, s32 depth)
{
	int index = preserved_index(step, number);

	if (index >= 0 && depth > 0 && step->before.saves[index] == -depth)
		step->frame->saves[index] = SAVE_SAME;
	if (depth == step->numbers.word_size && may_hold_return_address(step, number))
		step->frame->return_register = number;
}

/* The ABI asks a thread's first code to clear the frame pointer. */
static bool marks_outermost_frame(const struct step *step, const struct transfer *transfer)
{
	return step->before.may_be_new_thread && step->before.saves[PRESERVED_FP] == SAVE_SAME &&
	       transfer->op == TRANSFER_COPY && transfer->to.number == step->numbers.fp &&
	       transfer->left.kind == OPERAND_CONSTANT && !transfer->left.offset;
}

static void apply(const struct step *step, const struct transfer *transfer)
{
	const struct transfer_operand *to = &transfer->to, *from = &transfer->left;
	bool is_copy = transfer->op == TRANSFER_COPY;

	if (to->kind == OPERAND_MEMORY) {
		if (is_copy && is_word(step, from, OPERAND_REGISTER))
			store(step, from->number, depth_of_memory(step, to));
		return;
	}
	step->frame->is_outermost |= marks_outermost_frame(step, transfer);
	assign(step, to->number, depth_of_result(step, transfer));
	if (is_copy && is_word(step, to, OPERAND_REGISTER) && is_word(step, from, OPERAND_MEMORY))
		load(step, to->number, depth_of_memory(step, from));
}

/* That is how i386 code learns its own address. */
static bool calls_next_instruction(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL &&
	       instruction->target == instruction->address + instruction->size;
}

enum flow x86_frame_flow(const struct instruction *instruction)
{
	if (instruction->is_padding)
		return FLOW_NOP;
	/* A far return, or one from an interrupt, is data and must confirm nothing. */
	if (instruction->is_zeros || (instruction->flow == FLOW_RETURN && instruction->is_unlikely))
		return FLOW_TRAP;
	return calls_next_instruction(instruction) ? FLOW_ON : instruction->flow;
}

bool x86_frame_uses_callers(enum tc_machine machine, const struct x86_frame *frame,
			    const struct semantics *semantics)
{
	return semantics->bases & register_bit(tc_machine_registers(machine).fp) &&
	       frame->saves[PRESERVED_FP] == SAVE_SAME && !semantics->instruction.is_padding;
}

void x86_frame_step(enum tc_machine machine, struct x86_frame *frame,
		    const struct semantics *semantics)
{
	const struct instruction *instruction = &semantics->instruction;
	const struct step step = { tc_machine_registers(machine), *frame, frame };
	u64 others = semantics->written;

	if (calls_next_instruction(instruction)) {
		frame->sp_depth = deeper(frame->sp_depth, step.numbers.word_size);
		return;
	}
	frame->may_be_new_thread |= instruction->is_system_call;
	if (instruction->is_system_call || x86_frame_flow(instruction) != FLOW_ON)
		return;

	for (u32 i = 0; i < semantics->transfer_count; i++) {
		apply(&step, &semantics->transfers[i]);
		if (semantics->transfers[i].to.kind == OPERAND_REGISTER)
			others &= ~register_bit(semantics->transfers[i].to.number);
	}
	for (; others; others &= others - 1)
		assign(&step, __builtin_ctzll(others), DEPTH_UNKNOWN);
	if (frame->sp_depth)
		frame->return_register = 0;
}
