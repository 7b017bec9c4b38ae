// SPDX-License-Identifier: GPL-2.0-or-later
/* See arch/x86/kernel/uprobes.c, which refuses some of these and gets the others wrong. */
#include "translator/instruction/x86.h"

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

bool x86_takes_uprobe(const struct machine_code *code)
{
	struct x86_decoded decoded;
	const ZydisDecodedInstruction *head = &decoded.head;

	/* It takes the opcode of a VEX, EVEX or XOP instruction for that of a plain one. */
	if (!x86_run_zydis(code, &decoded) || head->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    has_refused_prefix(head) || head->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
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
