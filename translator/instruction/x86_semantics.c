// SPDX-License-Identifier: GPL-2.0-or-later
/* What x86-64's and i386's instructions do to registers and memory. */
#include "translator/instruction/x86.h"

static u8 number_of(const struct x86_decoded *decoded, ZydisRegister name)
{
	if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31)
		return FIRST_VECTOR + ZydisRegisterGetId(name);
	return x86_dwarf_number(decoded, name);
}

static struct transfer_operand operand_of(const struct x86_decoded *decoded,
					  const ZydisDecodedOperand *operand)
{
	u8 size = min_t(u32, operand->size / 8, UINT8_MAX);
	struct transfer_operand result;
	bool is_plain;

	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return constant_operand(operand->imm.value.s);
	case ZYDIS_OPERAND_TYPE_REGISTER:
		result = register_operand(number_of(decoded, operand->reg.value), size);
		result.offset = operand->reg.value >= ZYDIS_REGISTER_AH &&
				operand->reg.value <= ZYDIS_REGISTER_BH;
		return result.number == TC_NO_REGISTER ? (struct transfer_operand){ 0 } : result;
	case ZYDIS_OPERAND_TYPE_MEMORY:
		is_plain = operand->mem.index == ZYDIS_REGISTER_NONE &&
			   operand->mem.segment != ZYDIS_REGISTER_FS &&
			   operand->mem.segment != ZYDIS_REGISTER_GS;
		return memory_operand(is_plain ? number_of(decoded, operand->mem.base) :
						 TC_NO_REGISTER,
				      operand->mem.disp.value, size);
	default:
		return (struct transfer_operand){ 0 };
	}
}

/* Such as `xor %eax, %eax`. */
static bool ignores_its_operands(const struct x86_decoded *decoded)
{
	u32 count = decoded->head.operand_count_visible;
	const ZydisDecodedOperand *last = &decoded->operands[count < 2 ? 1 : count - 1];

	if (count < 2 || last[-1].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return false;
	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_AND:
		return last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       last->imm.value.s == (decoded->head.mnemonic == ZYDIS_MNEMONIC_OR ? -1 : 0);
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_SBB:
	case ZYDIS_MNEMONIC_PXOR:
	case ZYDIS_MNEMONIC_XORPS:
	case ZYDIS_MNEMONIC_XORPD:
	case ZYDIS_MNEMONIC_PCMPEQD:
	case ZYDIS_MNEMONIC_VPXOR:
	case ZYDIS_MNEMONIC_VXORPS:
	case ZYDIS_MNEMONIC_VXORPD:
	case ZYDIS_MNEMONIC_VPCMPEQD:
		return last->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       last->reg.value == last[-1].reg.value;
	default:
		return false;
	}
}

static void note_registers(const struct x86_decoded *decoded, struct semantics *semantics)
{
	const ZydisDecodedInstruction *head = &decoded->head;
	bool reads = !ignores_its_operands(decoded) && head->mnemonic != ZYDIS_MNEMONIC_PUSH;

	for (u32 i = 0; i < head->operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		/* A conversion takes the upper lanes from some register, and nobody wants them. */
		bool is_filler = head->meta.category == ZYDIS_CATEGORY_CONVERT &&
				 i + 1 < head->operand_count_visible;

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			semantics->read |= register_bit(number_of(decoded, operand->mem.base)) |
					   register_bit(number_of(decoded, operand->mem.index));
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && i < head->operand_count_visible)
			semantics->bases |= register_bit(number_of(decoded, operand->mem.base));
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;

		u64 bit = register_bit(number_of(decoded, operand->reg.value));
		bool is_moved_to = !i && head->meta.category == ZYDIS_CATEGORY_DATAXFER &&
				   head->mnemonic != ZYDIS_MNEMONIC_XCHG;
		if (reads && !is_filler && !is_moved_to &&
		    operand->actions &
			    (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
			semantics->read |= bit;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			semantics->written |= bit;
	}
}

/* False if it is not a move or a simple sum of its two operands. */
static bool describe_pair(const struct x86_decoded *decoded, struct transfer *transfer)
{
	struct transfer_operand *to = &transfer->to, *from = &transfer->left;
	enum transfer_op op;

	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_MOVSS:
	case ZYDIS_MNEMONIC_MOVSD:
		transfer->keeps_rest = from->kind == OPERAND_REGISTER;
		return decoded->head.meta.category == ZYDIS_CATEGORY_DATAXFER;
	case ZYDIS_MNEMONIC_MOVHPS:
	case ZYDIS_MNEMONIC_MOVHPD:
		(to->kind == OPERAND_REGISTER ? to : from)->offset = sizeof(u64);
		/* fall through */
	case ZYDIS_MNEMONIC_MOVLPS:
	case ZYDIS_MNEMONIC_MOVLPD:
		to->size = from->size = sizeof(u64);
		transfer->keeps_rest = true;
		return true;
	case ZYDIS_MNEMONIC_MOVLHPS:
	case ZYDIS_MNEMONIC_PUNPCKLQDQ:
	case ZYDIS_MNEMONIC_UNPCKLPD:
		to->offset = to->size = from->size = sizeof(u64);
		transfer->keeps_rest = true;
		return true;
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
		transfer->op = TRANSFER_COPY_SIGNED;
		return true;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVD:
	case ZYDIS_MNEMONIC_MOVQ:
	case ZYDIS_MNEMONIC_MOVAPS:
	case ZYDIS_MNEMONIC_MOVAPD:
	case ZYDIS_MNEMONIC_MOVUPS:
	case ZYDIS_MNEMONIC_MOVUPD:
	case ZYDIS_MNEMONIC_MOVDQA:
	case ZYDIS_MNEMONIC_MOVDQU:
	case ZYDIS_MNEMONIC_VMOVD:
	case ZYDIS_MNEMONIC_VMOVQ:
	case ZYDIS_MNEMONIC_VMOVSS:
	case ZYDIS_MNEMONIC_VMOVSD:
	case ZYDIS_MNEMONIC_VMOVAPS:
	case ZYDIS_MNEMONIC_VMOVAPD:
	case ZYDIS_MNEMONIC_VMOVUPS:
	case ZYDIS_MNEMONIC_VMOVUPD:
	case ZYDIS_MNEMONIC_VMOVDQA:
	case ZYDIS_MNEMONIC_VMOVDQU:
		return true;
	case ZYDIS_MNEMONIC_LEA:
		transfer->op = TRANSFER_ADD;
		transfer->right = constant_operand(from->offset);
		*from = register_operand(from->number, to->size);
		return from->number != TC_NO_REGISTER;
	case ZYDIS_MNEMONIC_XOR:
		*from = constant_operand(0);
		return ignores_its_operands(decoded);
	case ZYDIS_MNEMONIC_ADD:
		op = TRANSFER_ADD;
		break;
	case ZYDIS_MNEMONIC_SUB:
		op = TRANSFER_SUBTRACT;
		break;
	case ZYDIS_MNEMONIC_AND:
		op = TRANSFER_AND;
		break;
	case ZYDIS_MNEMONIC_OR:
		op = TRANSFER_OR;
		break;
	case ZYDIS_MNEMONIC_SHL:
		op = TRANSFER_SHIFT_LEFT;
		break;
	case ZYDIS_MNEMONIC_SHR:
		op = TRANSFER_SHIFT_RIGHT;
		break;
	case ZYDIS_MNEMONIC_SAR:
		op = TRANSFER_SHIFT_RIGHT_SIGNED;
		break;
	default:
		return false;
	}
	transfer->op = op;
	transfer->right = *from;
	*from = *to;
	return true;
}

static struct transfer copy_of(struct transfer_operand to, struct transfer_operand from)
{
	/* Only a write of 32 bits clears the rest of a general register. */
	return (struct transfer){ .to = to,
				  .left = from,
				  .keeps_rest = to.number < FIRST_VECTOR && to.size < sizeof(u32) };
}

static void add_push(struct semantics *semantics, struct transfer_operand top,
		     struct transfer_operand value)
{
	struct transfer transfer = copy_of(memory_operand(top.number, -top.size, top.size), value);

	transfer.is_push = true;
	semantics_add(semantics, transfer);
	semantics_advance(semantics, top.number, top.size, -top.size);
}

/* top is the word that is popped, which `leave` finds by the frame pointer. */
static void add_pop(struct semantics *semantics, u8 sp, struct transfer_operand top,
		    struct transfer_operand to)
{
	semantics_add(semantics, copy_of(to, top));
	if (to.kind != OPERAND_REGISTER || to.number != sp)
		semantics_add(semantics,
			      (struct transfer){ .op = TRANSFER_ADD,
						 .to = register_operand(sp, top.size),
						 .left = register_operand(top.number, top.size),
						 .right = constant_operand(top.size) });
}

/* False unless it pushes or pops a whole word. */
static bool add_stack_transfers(const struct x86_decoded *decoded, struct semantics *semantics)
{
	u8 sp = number_of(decoded, ZYDIS_REGISTER_RSP), fp = number_of(decoded, ZYDIS_REGISTER_RBP);
	u8 word = decoded->is_32bit ? 4 : 8;
	struct transfer_operand top = memory_operand(sp, 0, word), first = { 0 };

	if (decoded->head.operand_width != 8 * word)
		return false;
	if (decoded->head.operand_count_visible)
		first = operand_of(decoded, decoded->operands);

	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		add_push(semantics, top, first);
		return true;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFD:
	case ZYDIS_MNEMONIC_POPFQ:
		add_pop(semantics, sp, top, first);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		add_pop(semantics, sp, memory_operand(fp, 0, word), register_operand(fp, word));
		return true;
	default:
		return false;
	}
}

static void add_transfers(const struct x86_decoded *decoded, struct semantics *semantics)
{
	u32 count = decoded->head.operand_count_visible;
	struct transfer_operand none = { 0 };
	struct transfer_operand first = count ? operand_of(decoded, &decoded->operands[0]) : none;
	struct transfer_operand second =
		count > 1 ? operand_of(decoded, &decoded->operands[1]) : none;
	struct transfer transfer = copy_of(first, second);

	if (decoded->head.mnemonic == ZYDIS_MNEMONIC_XCHG) {
		semantics_add(semantics, transfer);
		semantics_add(semantics, copy_of(second, first));
	} else if (count == 2 && describe_pair(decoded, &transfer)) {
		semantics_add(semantics, transfer);
	} else if (first.kind == OPERAND_MEMORY &&
		   decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		semantics_add(semantics, copy_of(first, none));
	}
}

void x86_describe_semantics(const struct x86_decoded *decoded, struct semantics *semantics)
{
	if (!add_stack_transfers(decoded, semantics))
		add_transfers(decoded, semantics);
	semantics->read = 0;
	note_registers(decoded, semantics);
	/* The callee undoes what a call does to the stack pointer. */
	if (semantics->instruction.flow == FLOW_CALL)
		semantics->written = 0;
}
