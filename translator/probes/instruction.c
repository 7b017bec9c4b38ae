// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/instruction.h"

#include "translator/probes/arm64.h"

#define LONGEST_INSTRUCTION 15
#define LEA_SIZE 7

enum { EVEX = 0x62, VEX3 = 0xc4, VEX2 = 0xc5, INT3 = 0xcc, LOCK = 0xf0, HLT = 0xf4 };

/*
 * Uprobes take the opcode of a VEX or EVEX instruction for that of a plain one. So they refuse
 * some, and emulate others as jumps, which corrupts the program.
 */
static bool x86_takes_uprobe(struct binary *binary, struct object_address address)
{
	static const u8 allowed_prefixes[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
	static const u8 refused[] = { 0x26, 0x2e, 0x36, 0x3e, /* segment prefixes */
				      EVEX, VEX3, VEX2, INT3, LOCK, HLT };

	for (u32 i = 0; i < LONGEST_INSTRUCTION; i++) {
		const u8 *byte = binary_bytes_at(binary, OBJECT_ADDRESS(address.value + i), 1);

		if (!byte || !memchr(allowed_prefixes, *byte, sizeof(allowed_prefixes)))
			return byte && !memchr(refused, *byte, sizeof(refused));
	}
	return false;
}

bool instruction_takes_probe(struct binary *binary, struct object_address address)
{
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64)
		return arm64_takes_probe(binary, address);
	return !binary_is_user(binary) || x86_takes_uprobe(binary, address);
}

bool instruction_jump_before(struct binary *binary, struct object_address end,
			     struct object_address target, struct object_address *ret)
{
	enum { NEAR_JUMP = 0xe9, NEAR_SIZE = 5, SHORT_JUMP = 0xeb, SHORT_SIZE = 2, ARM64_SIZE = 4 };
	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(end.value - NEAR_SIZE), NEAR_SIZE);
	s32 distance = (s32)(target.value - end.value);
	u32 size = 0;

	if (binary->file->machine == TC_MACHINE_ARM64)
		size = ARM64_SIZE;
	else if (code && code[0] == NEAR_JUMP && !memcmp(code + 1, &distance, sizeof(distance)))
		size = NEAR_SIZE;
	else if (code && code[NEAR_SIZE - SHORT_SIZE] == SHORT_JUMP &&
		 (s8)code[NEAR_SIZE - 1] == distance)
		size = SHORT_SIZE;
	*ret = OBJECT_ADDRESS(end.value - size);
	return size;
}

static size_t operand_size(const u8 *modrm)
{
	u32 mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_index = mode != 3 && base == 4;

	if (has_index)
		base = modrm[1] & 7;
	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

/* 0 for any other instruction. None of these has an immediate. */
static size_t vector_load_size(const u8 *code)
{
	static const u8 moves_and_xors[] = { 0x10, 0x28, 0x57, 0x6e, 0x6f, 0xef };
	static const u8 broadcasts[] = { 0x18, 0x58, 0x59, 0x78, 0x79, 0x7a, 0x7b, 0x7c };
	size_t prefix = code[0] == VEX2 ? 2 : code[0] == VEX3 ? 3 : code[0] == EVEX ? 4 : 0;
	u32 map = code[0] == VEX2 ? 1 : code[1] & 7;

	if (!prefix ||
	    !((map == 1 && memchr(moves_and_xors, code[prefix], sizeof(moves_and_xors))) ||
	      (map == 2 && memchr(broadcasts, code[prefix], sizeof(broadcasts)))))
		return 0;
	return prefix + 1 + operand_size(code + prefix + 1);
}

struct object_address instruction_skip_vector_loads(struct binary *binary,
						    struct object_address address)
{
	while (binary_abi(binary)->machine != TC_MACHINE_ARM64) {
		const u8 *code = binary_bytes_at(binary, address, LONGEST_INSTRUCTION);
		size_t size = code ? vector_load_size(code) : 0;

		if (!size)
			break;
		address.value += size;
	}
	return address;
}

/* x86-64 takes them with `lea OFFSET(%rip)`. */
address_list instruction_addresses_taken(struct binary *binary, struct object_address start,
					 u32 size)
{
	const u8 *code = binary_bytes_at(binary, start, size);
	address_list taken = { 0 };

	if (binary_abi(binary)->machine == TC_MACHINE_ARM64)
		return arm64_addresses_taken(binary, start, size);
	for (u32 at = 0; code && at + LEA_SIZE <= size; at++) {
		u32 offset;

		if ((code[at] & 0xfb) != 0x48 || code[at + 1] != 0x8d ||
		    (code[at + 2] & 0xc7) != 0x05)
			continue;
		memcpy(&offset, code + at + 3, sizeof(offset));
		VEC_PUSH_IN(&binary->probes->arena, &taken,
			    { start.value + at + LEA_SIZE + offset });
	}
	return taken;
}
