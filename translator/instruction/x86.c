// SPDX-License-Identifier: GPL-2.0-or-later
/* The instructions of x86-64 and i386, as Zydis decodes them. */
#include "translator/instruction/x86.h"

#include "translator/probes/binary/machine.h"

#define SHORT_JCC 0x70
#define NEAR_JCC 0x80
#define JCC_CONDITION 0x0f

bool x86_run_zydis(struct binary *binary, u32 address, struct x86_decoded *ret)
{
	size_t size = ZYDIS_MAX_INSTRUCTION_LENGTH;
	ZydisDecoder decoder;
	const u8 *code;

	while (!(code = binary_bytes_at(binary, OBJECT_ADDRESS(address), size))) {
		if (!--size)
			return false;
	}
	ret->is_32bit = binary->file->machine == TC_MACHINE_I386;
	if (ret->is_32bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code, size, &ret->head, ret->operands));
}

u8 x86_dwarf_number(const struct x86_decoded *decoded, ZydisRegister name)
{
	static const u8 first_eight[] = { DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
					  DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	u32 encoding = whole - ZYDIS_REGISTER_RAX;

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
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

bool x86_decode(struct binary *binary, struct instruction *instruction)
{
	struct x86_decoded decoded;
	const ZydisDecodedInstruction *head = &decoded.head;

	if (!x86_run_zydis(binary, instruction->address, &decoded))
		return false;
	instruction->size = head->length;
	instruction->opcode = head->mnemonic;

	switch (head->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		instruction->flow = FLOW_NOP;
		return true;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		instruction->flow = FLOW_TRAP;
		return true;
	default:
		break;
	}
	switch (head->meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_RET:
		describe_branch(&decoded, instruction);
		return true;
	default:
		describe_data(&decoded, instruction);
		/* The last is what zeros decode as. */
		instruction->is_unlikely =
			head->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
			head->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
			(head->length == 2 && !head->opcode &&
			 head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && !head->raw.modrm.mod &&
			 !head->raw.modrm.reg && !head->raw.modrm.rm);
		return true;
	}
}

bool x86_gets_own_address(struct binary *binary, const struct instruction *call,
			  struct instruction *ret)
{
	return binary->file->machine == TC_MACHINE_I386 && call->flow == FLOW_CALL &&
	       decode(binary, call->address + call->size, ret) && !ret->operand.memory_size &&
	       ret->destination == ret->operand.base && ret->destination != TC_NO_REGISTER &&
	       ret->destination != DWARF_ESP && labs(ret->operand.displacement) > UINT8_MAX;
}

address_list x86_addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	struct instruction each, add;
	address_list taken = { 0 };
	u32 got = 0;

	for (u32 at = 0; at < size && decode(binary, start.value + at, &each); at += each.size) {
		const struct operand *operand = &each.operand;
		struct object_address address = { 0 };

		if (!got && x86_gets_own_address(binary, &each, &add))
			got = add.address + add.operand.displacement;
		if (!each.has_operand || operand->memory_size || !operand->displacement)
			continue;
		if (operand->is_pc_relative)
			address.value = each.address + operand->displacement;
		else if (operand->base != TC_NO_REGISTER)
			address.value = got ? got + operand->displacement : 0;
		else if (binary->file->type == ET_EXEC)
			elf_file_relative(binary->file, LINK_ADDRESS(operand->displacement),
					  &address);
		if (address.value)
			VEC_PUSH_IN(&binary->probes->arena, &taken, address);
	}
	return taken;
}

static bool has_refused_prefix(const ZydisDecodedInstruction *head)
{
	static const u8 refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 }; /* segments, and lock */

	for (u32 i = 0; i < head->raw.prefix_count; i++) {
		u8 prefix = head->raw.prefixes[i].value;

		if (memchr(refused, prefix, sizeof(refused)) ||
		    (prefix == 0x66 && head->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE))
			return true;
	}
	return false;
}

/* See arch/x86/kernel/uprobes.c, which refuses some of these and gets the others wrong. */
bool x86_takes_uprobe(struct binary *binary, struct object_address address)
{
	struct x86_decoded decoded;
	const ZydisDecodedInstruction *head = &decoded.head;

	/* It takes the opcode of a VEX, EVEX or XOP instruction for that of a plain one. */
	if (!x86_run_zydis(binary, address.value, &decoded) ||
	    head->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || has_refused_prefix(head) ||
	    head->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return false;
	for (u32 i = 0; i < head->operand_count_visible; i++) {
		if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    ZydisRegisterGetClass(decoded.operands[i].reg.value) == ZYDIS_REGCLASS_SEGMENT)
			return false;
	}

	switch (head->meta.category) {
	case ZYDIS_CATEGORY_SYSCALL: /* a new thread would start in the copy that is stepped */
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		return false;
	case ZYDIS_CATEGORY_STRINGOP: /* each repetition would be a hit */
		return !(head->attributes &
			 (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE));
	case ZYDIS_CATEGORY_RET:
		return head->mnemonic == ZYDIS_MNEMONIC_RET;
	default:
		break;
	}
	switch (head->mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_PUSHF: /* it would push the trap flag */
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return false;
	case ZYDIS_MNEMONIC_XCHG: /* of rax and r8 is emulated as a nop */
		return head->opcode != 0x90;
	default:
		return true;
	}
}
