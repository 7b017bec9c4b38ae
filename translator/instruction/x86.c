// SPDX-License-Identifier: GPL-2.0-or-later
/* The instructions of x86-64 and i386, as Zydis decodes them. */
#include "translator/instruction/x86.h"

#define SHORT_JCC 0x70
#define NEAR_JCC 0x80
#define JCC_CONDITION 0x0f
#define ENCODING_COUNT 16 /* of general registers, without APX's */
#define NAMES_PER_WIDTH (ZYDIS_REGISTER_EAX - ZYDIS_REGISTER_AX)

bool x86_run_zydis(const struct machine_code *code, struct x86_decoded *ret)
{
	ZydisDecoder decoder;

	ret->is_32bit = code->machine == TC_MACHINE_I386;
	if (ret->is_32bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
#ifdef ZYDIS_ATTRIB_HAS_REX2
	/* Zydis 5 knows APX, whose registers and instructions nothing here describes. */
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_APX, ZYAN_FALSE);
#endif
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code->bytes, code->size, &ret->head,
						   ret->operands));
}

/*
 * Of the general register that name is a part of; or ENCODING_COUNT. Zydis lists those of each
 * width in this order, except that ah to bh follow al to bl. Its own function for this is slow.
 */
static u32 encoding_of(ZydisRegister name)
{
	if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15)
		return (name - ZYDIS_REGISTER_AX) % NAMES_PER_WIDTH;
	if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_R15B)
		return name - (name < ZYDIS_REGISTER_AH ? ZYDIS_REGISTER_AL : ZYDIS_REGISTER_AH);
	return ENCODING_COUNT;
}

_Static_assert(ZYDIS_REGISTER_R15 - ZYDIS_REGISTER_AX + 1 == 2 * NAMES_PER_WIDTH + ENCODING_COUNT &&
		       ZYDIS_REGISTER_R15B - ZYDIS_REGISTER_AH + 1 == ENCODING_COUNT,
	       "Zydis has other registers");

u8 x86_dwarf_number(const struct x86_decoded *decoded, ZydisRegister name)
{
	static const u8 first_eight[] = { DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
					  DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI };
	u32 encoding = encoding_of(name);

	if (encoding == ENCODING_COUNT)
		return TC_NO_REGISTER;
	return decoded->is_32bit || encoding >= ARRAY_SIZE(first_eight) ? encoding :
									  first_eight[encoding];
}

static bool convert(const struct x86_decoded *decoded, const ZydisDecodedOperand *from,
		    struct operand *to)
{
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		to->base = x86_dwarf_number(decoded, from->reg.value);
		return to->base != TC_NO_REGISTER;
	}
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		to->displacement = from->imm.value.s;
		return true;
	}
	if (from->type != ZYDIS_OPERAND_TYPE_MEMORY || from->mem.segment == ZYDIS_REGISTER_FS ||
	    from->mem.segment == ZYDIS_REGISTER_GS ||
	    decoded->head.attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE)
		return false;
	to->base = x86_dwarf_number(decoded, from->mem.base);
	to->index = x86_dwarf_number(decoded, from->mem.index);
	to->scale = from->mem.scale;
	to->memory_size = from->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? 0 : from->size / 8 % 256 ?: 1;
	to->is_pc_relative = from->mem.base == ZYDIS_REGISTER_RIP;
	to->displacement = from->mem.disp.value + (to->is_pc_relative ? decoded->head.length : 0);
	return true;
}

static u64 key_of(const struct instruction *instruction)
{
	const struct operand *operand = &instruction->operand;
	u32 offset = operand->displacement + (operand->is_pc_relative ? instruction->address : 0);

	return (u64)operand->base << 40 | (u64)operand->index << 32 | offset;
}

static void describe_branch(const struct x86_decoded *decoded, struct instruction *to)
{
	const ZydisDecodedInstruction *head = &decoded->head;
	const ZydisDecodedOperand *target = decoded->operands;
	u8 family = head->opcode & ~JCC_CONDITION;

	to->is_unlikely = head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	if (head->meta.category == ZYDIS_CATEGORY_RET) {
		to->flow = FLOW_RETURN;
		to->popped = head->raw.imm[0].value.u;
		to->is_unlikely |= head->mnemonic != ZYDIS_MNEMONIC_RET;
		return;
	}
	if (head->raw.imm[0].is_relative)
		to->target = to->address + to->size + head->raw.imm[0].value.s;
	if (head->meta.category == ZYDIS_CATEGORY_CALL) {
		to->flow = FLOW_CALL;
		to->written = U32_MAX;
		to->effect_key = to->target				? to->target :
				 convert(decoded, target, &to->operand) ? key_of(to) :
									  0;
	} else if (head->raw.imm[0].is_relative) {
		to->flow = FLOW_JUMP;
		if (head->meta.category == ZYDIS_CATEGORY_COND_BR) {
			to->opcode = ZYDIS_MNEMONIC_JZ;
			to->condition = SHORT_JCC | (head->opcode & JCC_CONDITION);
			to->is_unfollowed = family != SHORT_JCC && family != NEAR_JCC;
		}
	} else if (head->mnemonic == ZYDIS_MNEMONIC_JMP) {
		to->flow = FLOW_INDIRECT_JUMP;
		to->is_switch = head->attributes & ZYDIS_ATTRIB_HAS_NOTRACK;
		to->has_operand = convert(decoded, target, &to->operand);
		to->is_unfollowed = !to->has_operand;
	}
}

/* Scalar code also moves and masks whole registers. */
static bool is_vector_operand(const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
	ZydisInstructionCategory category = decoded->head.meta.category;

	if (operand->size < 128)
		return false;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.base != ZYDIS_REGISTER_RIP;
	return operand->element_type != ZYDIS_ELEMENT_TYPE_FLOAT32 &&
	       operand->element_type != ZYDIS_ELEMENT_TYPE_FLOAT64 &&
	       category != ZYDIS_CATEGORY_DATAXFER && category != ZYDIS_CATEGORY_LOGICAL &&
	       category != ZYDIS_CATEGORY_LOGICAL_FP;
}

static void describe_data(const struct x86_decoded *decoded, struct instruction *to)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	ZydisMnemonic mnemonic = decoded->head.mnemonic;
	u8 sp = x86_dwarf_number(decoded, ZYDIS_REGISTER_RSP);

	for (u32 i = 0; i < decoded->head.operand_count; i++) {
		u8 number = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER ?
				    x86_dwarf_number(decoded, operands[i].reg.value) :
				    TC_NO_REGISTER;

		if (number != TC_NO_REGISTER &&
		    operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			to->written |= 1U << number;
		if (i >= decoded->head.operand_count_visible)
			continue;
		to->is_vector |= is_vector_operand(decoded, &operands[i]);
		if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		to->has_operand = convert(decoded, &operands[i], &to->operand);
		to->stores = operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
			     to->operand.base != sp;
		to->effect_key = to->stores && to->has_operand ? key_of(to) : 0;
	}
	to->writes_sp = to->written & 1U << sp;
	to->raises_sp = to->written & 1U << sp && mnemonic != ZYDIS_MNEMONIC_PUSH &&
			(mnemonic != ZYDIS_MNEMONIC_SUB || decoded->head.raw.imm[0].value.s < 0);

	if (mnemonic == ZYDIS_MNEMONIC_CMP && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		to->compared = operands[1].imm.value.u & (U64_MAX >> (64 - operands[0].size));
	if (mnemonic == ZYDIS_MNEMONIC_ADD)
		to->is_sum = operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
	if (mnemonic == ZYDIS_MNEMONIC_ADD && !to->is_sum && !to->has_operand &&
	    convert(decoded, &operands[0], &to->operand)) {
		to->has_operand = convert(decoded, &operands[1], &to->operand);
		to->destination = to->operand.base;
	}
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		to->is_sum =
			to->operand.base != TC_NO_REGISTER && to->operand.index != TC_NO_REGISTER;
	if ((mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA) && to->written) {
		to->has_operand = convert(decoded, &operands[1], &to->operand);
		if (to->has_operand)
			to->destination = x86_dwarf_number(decoded, operands[0].reg.value);
	}
}

static bool only_loads_vector(const ZydisDecodedInstruction *head)
{
	static const u8 moves_and_xors[] = { 0x10, 0x28, 0x57, 0x6e, 0x6f, 0xef };
	static const u8 broadcasts[] = { 0x18, 0x58, 0x59, 0x78, 0x79, 0x7a, 0x7b, 0x7c };

	if (head->encoding != ZYDIS_INSTRUCTION_ENCODING_VEX &&
	    head->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX)
		return false;
	if (head->opcode_map == ZYDIS_OPCODE_MAP_0F)
		return memchr(moves_and_xors, head->opcode, sizeof(moves_and_xors));
	return head->opcode_map == ZYDIS_OPCODE_MAP_0F38 &&
	       memchr(broadcasts, head->opcode, sizeof(broadcasts));
}

/* `lea 0(%esi), %esi` and the like. */
static bool is_padding(const struct x86_decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;

	return decoded->is_32bit && decoded->head.mnemonic == ZYDIS_MNEMONIC_LEA &&
	       operands[0].reg.value == operands[1].mem.base && !operands[1].mem.index &&
	       !operands[1].mem.disp.value && operands[0].size == 32;
}

static void classify(const struct x86_decoded *decoded, struct instruction *to)
{
	const ZydisDecodedInstruction *head = &decoded->head;

	to->only_loads_vector = only_loads_vector(head);
	to->is_system_call =
		head->mnemonic == ZYDIS_MNEMONIC_SYSCALL || head->mnemonic == ZYDIS_MNEMONIC_INT;
	to->is_padding = is_padding(decoded);
	to->is_zeros = head->length == 2 && !head->opcode &&
		       head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && !head->raw.modrm.mod &&
		       !head->raw.modrm.reg && !head->raw.modrm.rm;
	to->is_unlikely = to->is_zeros || head->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
			  head->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static void describe(const struct x86_decoded *decoded, struct instruction *instruction)
{
	const ZydisDecodedInstruction *head = &decoded->head;

	instruction->size = head->length;
	instruction->opcode = head->mnemonic;

	switch (head->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		instruction->flow = FLOW_NOP;
		return;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		instruction->flow = FLOW_TRAP;
		return;
	default:
		break;
	}
	switch (head->meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_RET:
		describe_branch(decoded, instruction);
		break;
	default:
		describe_data(decoded, instruction);
		classify(decoded, instruction);
	}
}

bool x86_decode(const struct machine_code *code, struct instruction *instruction,
		struct semantics *semantics)
{
	struct x86_decoded decoded;

	if (!x86_run_zydis(code, &decoded))
		return false;
	describe(&decoded, instruction);
	if (semantics && instruction->flow != FLOW_NOP)
		x86_describe_semantics(&decoded, semantics);
	return true;
}
