// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/x86_frame.h"

#include <Zydis/Zydis.h>

struct effect {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct x86_frame *frame;
	s32 word_size;
};

static ZydisRegister whole(ZydisRegister name)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

/* ZYDIS_REGISTER_NONE unless the operand is all of a register. */
static ZydisRegister register_of(const struct effect *effect, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size != 8 * effect->word_size)
		return ZYDIS_REGISTER_NONE;
	return whole(operand->reg.value);
}

static s16 *save_of(struct x86_frame *frame, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_RBP)
		return &frame->saves[PRESERVED_FP];
	return name == ZYDIS_REGISTER_RBX ? &frame->saves[PRESERVED_AUX] : NULL;
}

static s32 deeper(s32 depth, s64 bytes)
{
	s64 sum = depth + bytes;

	return depth != DEPTH_UNKNOWN && sum == (s32)sum ? (s32)sum : DEPTH_UNKNOWN;
}

static s32 depth_of_register(const struct x86_frame *frame, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_RSP)
		return frame->sp_depth;
	return name == ZYDIS_REGISTER_RBP ? frame->fp_depth : DEPTH_UNKNOWN;
}

static s32 depth_of_address(const struct x86_frame *frame, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index)
		return DEPTH_UNKNOWN;
	return deeper(depth_of_register(frame, whole(operand->mem.base)), -operand->mem.disp.value);
}

/* For those that vfork() may keep its return address in; else 0. */
static u8 dwarf_number(const struct effect *effect, ZydisRegister name)
{
	if (effect->word_size == 4)
		return name == ZYDIS_REGISTER_RCX ? 1 : name == ZYDIS_REGISTER_RDX ? 2 : 0;
	return name == ZYDIS_REGISTER_RDX ? 1 : name == ZYDIS_REGISTER_RDI ? 5 : 0;
}

/* The register gets a value that points so far below the CFA. */
static void assign(struct x86_frame *frame, ZydisRegister name, s32 depth)
{
	s16 *save = save_of(frame, name);

	if (name == ZYDIS_REGISTER_RSP)
		frame->sp_depth = depth;
	if (name == ZYDIS_REGISTER_RBP)
		frame->fp_depth = depth;
	if (save && *save == SAVE_SAME)
		*save = SAVE_LOST;
}

static void store(struct x86_frame *frame, ZydisRegister name, s32 depth)
{
	s16 *save = save_of(frame, name);

	if (save && *save == SAVE_SAME && depth > 0 && depth <= INT16_MAX)
		*save = (s16)-depth;
}

static void load(struct x86_frame *frame, ZydisRegister name, s32 depth)
{
	s16 *save = save_of(frame, name);

	assign(frame, name, DEPTH_UNKNOWN);
	if (save && depth > 0 && *save == -depth)
		*save = SAVE_SAME;
}

static void push(const struct effect *effect, ZydisRegister name)
{
	effect->frame->sp_depth = deeper(effect->frame->sp_depth, effect->word_size);
	store(effect->frame, name, effect->frame->sp_depth);
}

static void pop(const struct effect *effect, ZydisRegister name)
{
	s32 depth = effect->frame->sp_depth;

	effect->frame->sp_depth = deeper(depth, -effect->word_size);
	load(effect->frame, name, depth);
}

/* Returns false if it is not one of those that compilers build frames with. */
static bool apply_known(const struct effect *effect)
{
	const ZydisDecodedOperand *first = &effect->operands[0], *second = &effect->operands[1];
	ZydisRegister to = register_of(effect, first), from = register_of(effect, second);
	struct x86_frame *frame = effect->frame;
	s64 sign = 1;

	if (effect->head.operand_width != 8 * effect->word_size)
		return false;
	switch (effect->head.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		push(effect, to);
		return true;
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(effect, ZYDIS_REGISTER_NONE);
		return true;
	case ZYDIS_MNEMONIC_POP:
		pop(effect, to);
		return true;
	case ZYDIS_MNEMONIC_POPFD:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(effect, ZYDIS_REGISTER_NONE);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		frame->sp_depth = frame->fp_depth;
		pop(effect, ZYDIS_REGISTER_RBP);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		assign(frame, to, depth_of_address(frame, second));
		return true;
	case ZYDIS_MNEMONIC_MOV:
		if (first->type == ZYDIS_OPERAND_TYPE_MEMORY)
			store(frame, from, depth_of_address(frame, first));
		else if (second->type == ZYDIS_OPERAND_TYPE_MEMORY)
			load(frame, to, depth_of_address(frame, second));
		else
			assign(frame, to, depth_of_register(frame, from));
		return true;
	case ZYDIS_MNEMONIC_ADD:
		sign = -1;
		/* fallthrough */
	case ZYDIS_MNEMONIC_SUB:
		if (second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		assign(frame, to, deeper(depth_of_register(frame, to), sign * second->imm.value.s));
		return true;
	default:
		return false;
	}
}

/* The ABI asks a thread's first code to clear the frame pointer. */
static bool marks_outermost_frame(const struct effect *effect)
{
	const ZydisDecodedOperand *operands = effect->operands;

	return effect->frame->may_be_new_thread && effect->head.mnemonic == ZYDIS_MNEMONIC_XOR &&
	       effect->frame->saves[PRESERVED_FP] == SAVE_SAME &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       whole(operands[0].reg.value) == ZYDIS_REGISTER_RBP &&
	       operands[0].reg.value == operands[1].reg.value;
}

static void apply(const struct effect *effect)
{
	struct x86_frame *frame = effect->frame;

	frame->is_outermost |= marks_outermost_frame(effect);

	const bool is_known = apply_known(effect);
	for (u32 i = 0; i < effect->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &effect->operands[i];

		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (!is_known)
			assign(frame, whole(operand->reg.value), DEPTH_UNKNOWN);
		if (dwarf_number(effect, whole(operand->reg.value)) == frame->return_register)
			frame->return_register = 0;
	}
	if (frame->sp_depth)
		frame->return_register = 0;
	else if (effect->head.mnemonic == ZYDIS_MNEMONIC_POP)
		frame->return_register =
			dwarf_number(effect, register_of(effect, effect->operands));
}

static bool uses_callers_frame(const struct effect *effect)
{
	for (u32 i = 0; i < effect->head.operand_count_visible; i++)
		if (effect->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    whole(effect->operands[i].mem.base) == ZYDIS_REGISTER_RBP)
			return effect->frame->saves[PRESERVED_FP] == SAVE_SAME;
	return false;
}

/* Assemblers pad i386 code with this. */
static bool loads_register_with_itself(const ZydisDecodedOperand *operands)
{
	return operands[0].reg.value == operands[1].mem.base && !operands[1].mem.index &&
	       !operands[1].mem.disp.value && operands[0].size >= 32;
}

static enum x86_flow flow_of(const struct effect *effect)
{
	const ZydisDecodedInstruction *head = &effect->head;

	switch (head->mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
		return effect->word_size == 4 && loads_register_with_itself(effect->operands) ?
			       X86_PADS :
			       X86_GOES_ON;
	case ZYDIS_MNEMONIC_ADD: /* that is what zeros decode as */
		return head->length == 2 && !head->opcode && !head->raw.modrm.mod &&
				       !head->raw.modrm.reg && !head->raw.modrm.rm ?
			       X86_TRAPS :
			       X86_GOES_ON;
	case ZYDIS_MNEMONIC_NOP:
		return X86_PADS;
	case ZYDIS_MNEMONIC_CALL:
		return X86_CALLS;
	case ZYDIS_MNEMONIC_JMP:
		return head->raw.imm[0].is_relative ? X86_JUMPS : X86_JUMPS_INDIRECTLY;
	case ZYDIS_MNEMONIC_RET:
		return X86_RETURNS;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return X86_TRAPS;
	default:
		return head->raw.imm[0].is_relative ? X86_BRANCHES : X86_GOES_ON;
	}
}

bool x86_frame_step(enum tc_machine machine, const u8 *code, size_t size, struct x86_frame *frame,
		    struct x86_step *ret)
{
	struct effect effect = { .frame = frame,
				 .word_size = tc_machine_registers(machine).word_size };
	const ZydisDecodedInstruction *head = &effect.head;
	ZydisDecoder decoder;

	if (machine == TC_MACHINE_I386)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(&decoder, code, size, &effect.head, effect.operands)))
		return false;

	*ret = (struct x86_step){ .flow = flow_of(&effect),
				  .size = head->length,
				  .uses_callers_frame = uses_callers_frame(&effect),
				  .has_target = head->raw.imm[0].is_relative,
				  .target = (s32)(head->length + head->raw.imm[0].value.u) };
	/* That is how i386 code learns its own address. */
	if (ret->flow == X86_CALLS && ret->has_target && ret->target == head->length) {
		*ret = (struct x86_step){ .flow = X86_GOES_ON, .size = head->length };
		push(&effect, ZYDIS_REGISTER_NONE);
	} else if (head->mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
		   head->mnemonic == ZYDIS_MNEMONIC_INT) {
		frame->may_be_new_thread = true;
	} else if (ret->flow == X86_GOES_ON) {
		apply(&effect);
	}
	return true;
}
