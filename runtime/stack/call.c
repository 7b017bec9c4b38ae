// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells a return address from a function pointer, by the instruction before it. */
#include "runtime/stack/walk.h"

enum {
	X86_CALL_RELATIVE = 0xe8,
	X86_CALL_RELATIVE_SIZE = 5,
	X86_GROUP_5 = 0xff,
	X86_CALL_INDIRECT = 2
};

/* The length of an instruction with one opcode byte and these operand bytes. */
static u32 x86_length(u8 modrm, u8 sib)
{
	u32 mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	u32 length = 2 + has_sib;

	if (mode == 1)
		return length + 1;
	if (mode == 2 || (mode == 0 && (has_sib ? sib & 7 : base) == 5))
		return length + 4;
	return length;
}

static bool x86_ends_in_call(const u8 *end)
{
	if (end[-X86_CALL_RELATIVE_SIZE] == X86_CALL_RELATIVE)
		return true;

	for (u32 length = 2; length < TC_CALL_MAX_SIZE; length++) {
		const u8 *code = end - length;

		if (code[0] == X86_GROUP_5 && (code[1] >> 3 & 7) == X86_CALL_INDIRECT &&
		    x86_length(code[1], length > 2 ? code[2] : 0) == length)
			return true;
	}
	return false;
}

bool tc_ends_in_call(enum tc_machine machine, const u8 bytes[TC_CALL_MAX_SIZE])
{
	u32 instruction;

	if (!tc_is_arm64(machine))
		return x86_ends_in_call(bytes + TC_CALL_MAX_SIZE);
	memcpy(&instruction, bytes + TC_CALL_MAX_SIZE - sizeof(instruction), sizeof(instruction));
	return tc_arm64_is_call(instruction);
}
