// SPDX-License-Identifier: GPL-2.0-or-later
/* The effects of x86-64's and i386's instructions. */
#include "translator/instruction/semantics.h"
#include "translator/instruction/x86.h"

static u8 number_of(const struct x86_decoded *decoded, ZydisRegister name)
{
	ZydisRegisterClass class = ZydisRegisterGetClass(name);

	if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
	    class == ZYDIS_REGCLASS_ZMM)
		return FIRST_VECTOR + ZydisRegisterGetId(name);
	return x86_dwarf_number(decoded, name);
}

static struct datum datum_of(const struct x86_decoded *decoded, const ZydisDecodedOperand *operand)
{
	u8 size = min_t(u32, operand->size / 8, UINT8_MAX);
	struct datum datum;
	bool is_plain;

	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return datum_constant(operand->imm.value.s);
	case ZYDIS_OPERAND_TYPE_REGISTER:
		datum = datum_register(number_of(decoded, operand->reg.value), size);
		datum.offset = operand->reg.value >= ZYDIS_REGISTER_AH &&
			       operand->reg.value <= ZYDIS_REGISTER_BH;
		return datum.number == TC_NO_REGISTER ? (struct datum){ 0 } : datum;
	case ZYDIS_OPERAND_TYPE_MEMORY:
		is_plain = operand->mem.index == ZYDIS_REGISTER_NONE &&
			   operand->mem.segment != ZYDIS_REGISTER_FS &&
			   operand->mem.segment != ZYDIS_REGISTER_GS;
		return datum_memory(is_plain ? number_of(decoded, operand->mem.base) :
					       TC_NO_REGISTER,
				    operand->mem.disp.value, size);
	default:
		return (struct datum){ 0 };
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

static void note_registers(const struct x86_decoded *decoded, struct effect *effect)
{
	const ZydisDecodedInstruction *head = &decoded->head;
	bool reads = !ignores_its_operands(decoded) && head->mnemonic != ZYDIS_MNEMONIC_PUSH;

	for (u32 i = 0; i < head->operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		/* A conversion takes the upper lanes from some register, and nobody wants them. */
		bool is_filler = head->meta.category == ZYDIS_CATEGORY_CONVERT &&
				 i + 1 < head->operand_count_visible;

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			effect->read |= register_bit(number_of(decoded, operand->mem.base)) |
					register_bit(number_of(decoded, operand->mem.index));
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;

		u64 bit = register_bit(number_of(decoded, operand->reg.value));
		bool is_moved_to = !i && head->meta.category == ZYDIS_CATEGORY_DATAXFER &&
				   head->mnemonic != ZYDIS_MNEMONIC_XCHG;
		if (reads && !is_filler && !is_moved_to &&
		    operand->actions &
			    (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
			effect->read |= bit;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			effect->written |= bit;
	}
}

/* False if it is not a move or a simple sum of its two operands. */
static bool describe_pair(const struct x86_decoded *decoded, struct transfer *transfer)
{
	struct datum *to = &transfer->to, *from = &transfer->left;
	enum transfer_op op;

	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_MOVSS:
	case ZYDIS_MNEMONIC_MOVSD:
		transfer->keeps_rest = from->kind == DATUM_REGISTER;
		return decoded->head.meta.category == ZYDIS_CATEGORY_DATAXFER;
	case ZYDIS_MNEMONIC_MOVHPS:
	case ZYDIS_MNEMONIC_MOVHPD:
		(to->kind == DATUM_REGISTER ? to : from)->offset = sizeof(u64);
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
		transfer->right = datum_constant(from->offset);
		*from = datum_register(from->number, to->size);
		return from->number != TC_NO_REGISTER;
	case ZYDIS_MNEMONIC_XOR:
		*from = datum_constant(0);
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

static struct transfer copy_of(struct datum to, struct datum from)
{
	/* Only a write of 32 bits clears the rest of a general register. */
	return (struct transfer){ .to = to,
				  .left = from,
				  .keeps_rest = to.number < FIRST_VECTOR && to.size < sizeof(u32) };
}

static void add_transfers(const struct x86_decoded *decoded, struct effect *effect)
{
	u32 count = decoded->head.operand_count_visible;
	struct datum none = { 0 };
	struct datum first = count ? datum_of(decoded, &decoded->operands[0]) : none;
	struct datum second = count > 1 ? datum_of(decoded, &decoded->operands[1]) : none;
	struct transfer transfer = copy_of(first, second);
	u8 sp = number_of(decoded, ZYDIS_REGISTER_RSP), word = decoded->is_32bit ? 4 : 8;

	if (decoded->head.mnemonic == ZYDIS_MNEMONIC_PUSH) {
		transfer = copy_of(datum_memory(sp, -word, word), first);
		transfer.is_push = true;
		effect_add(effect, transfer);
		effect_advance(effect, sp, word, -word);
	} else if (decoded->head.mnemonic == ZYDIS_MNEMONIC_POP) {
		effect_add(effect, copy_of(first, datum_memory(sp, 0, word)));
		effect_advance(effect, sp, word, word);
	} else if (decoded->head.mnemonic == ZYDIS_MNEMONIC_XCHG) {
		effect_add(effect, transfer);
		effect_add(effect, copy_of(second, first));
	} else if (count == 2 && describe_pair(decoded, &transfer)) {
		effect_add(effect, transfer);
	} else if (first.kind == DATUM_MEMORY &&
		   decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		effect_add(effect, copy_of(first, none));
	}
}

void x86_describe_effect(struct binary *binary, struct effect *effect)
{
	struct x86_decoded decoded;

	if (!x86_run_zydis(binary, effect->instruction.address, &decoded))
		return;
	add_transfers(&decoded, effect);
	effect->read = 0;
	note_registers(&decoded, effect);
	/* The callee undoes what a call does to the stack pointer. */
	if (effect->instruction.flow == FLOW_CALL)
		effect->written = 0;
}
