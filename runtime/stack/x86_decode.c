// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/x86_decode.h"

/*
 * What follows each opcode:
 *
 *	.  nothing		m  ModRM		p  it is a prefix
 *	b  8 bits		B  ModRM and those	r  it is REX
 *	z  16 or 32 bits	Z  ModRM and those	v  it begins VEX or EVEX
 *	w  16 bits		t  B for test, else m	x  it is invalid
 *	d  32 bits		T  Z for test, else m
 *	q  16, 32 or 64 bits	a  an address		e  16 and 8 bits
 */
/* clang-format off */
static const char operands[2][257] = {
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"rrrrrrrrrrrrrrrr" "................" "xxvmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbqqqqqqqq"
	"BBw.vvBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tT......mm",
	/* After 0f. */
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.mxBxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm",
};
/* clang-format on */

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { EVEX = 0x62, OPERAND_SIZE = 0x66, ADDRESS_SIZE = 0x67, VEX_3 = 0xc4, VEX_2 = 0xc5 };

struct decoder {
	const u8 *bytes;
	u32 size; /* so far; it may run past the limit */
	u8 rex;
	bool has_short_operand, has_short_address;
};

static u8 take_byte(struct decoder *decoder)
{
	return decoder->size++ < TC_X86_MAX_SIZE ? decoder->bytes[decoder->size - 1] : 0;
}

static s32 take_number(struct decoder *decoder, u32 size)
{
	u64 value = 0;

	for (u32 i = 0; i < size; i++)
		value |= (u64)take_byte(decoder) << 8 * i;
	return size == 1 ? (s8)value : (s32)value;
}

/* Returns the byte after them. */
static u8 take_prefixes(struct decoder *decoder)
{
	for (;;) {
		u8 byte = take_byte(decoder);

		if (operands[0][byte] != 'p' && operands[0][byte] != 'r')
			return byte;
		decoder->rex = operands[0][byte] == 'r' ? byte : 0;
		decoder->has_short_operand |= byte == OPERAND_SIZE;
		decoder->has_short_address |= byte == ADDRESS_SIZE;
	}
}

/* Takes the rest of the prefix, and the opcode. Returns the letter for its operands. */
static char take_vector_opcode(struct decoder *decoder, u8 first)
{
	u8 second = take_byte(decoder), map = first == VEX_2 ? 1 : second & 7;

	if (first != VEX_2) {
		decoder->rex = ~second >> 5 & (REX_R | REX_X | REX_B);
		decoder->size += first == EVEX ? 2 : 1;
	}

	char letter = operands[1][take_byte(decoder)];

	if (map == 1)
		return letter == 'B' || letter == '.' ? letter : 'm';
	return map == 3 ? 'B' : 'm';
}

static char take_opcode(struct decoder *decoder, struct tc_x86_instruction *ret)
{
	u8 byte = take_prefixes(decoder);

	if (operands[0][byte] == 'v') {
		ret->opcode = TC_X86_OTHER_MAP;
		return take_vector_opcode(decoder, byte);
	}
	if (byte != 0x0f) {
		ret->opcode = byte;
		if ((byte & 0xf0) == 0x50 || (byte & 0xf8) == 0xb8)
			ret->rm = (byte & 7) | (decoder->rex & REX_B ? 8 : 0);
		return operands[0][byte];
	}
	byte = take_byte(decoder);
	ret->opcode = TC_X86_0F + byte;
	if (byte == 0x38 || byte == 0x3a) {
		ret->opcode = TC_X86_OTHER_MAP;
		decoder->size++;
	}
	return operands[1][byte];
}

static void take_modrm(struct decoder *decoder, struct tc_x86_instruction *ret)
{
	u8 modrm = take_byte(decoder), mode = modrm >> 6, base = modrm & 7;
	u8 high = decoder->rex & REX_B ? 8 : 0;

	ret->reg = (modrm >> 3 & 7) | (decoder->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		ret->rm = base | high;
		return;
	}
	if (base == TC_X86_RSP) {
		u8 sib = take_byte(decoder);

		ret->has_index = (sib >> 3 & 7) != TC_X86_RSP || decoder->rex & REX_X;
		base = sib & 7;
	}
	if (mode || base != TC_X86_RBP)
		ret->base = base | high;
	if (mode || base == TC_X86_RBP)
		ret->displacement = take_number(decoder, mode == 1 ? 1 : 4);
}

static u32 immediate_size(const struct decoder *decoder, char letter, bool is_test)
{
	const u32 operand = decoder->has_short_operand && !(decoder->rex & REX_W) ? 2 : 4;

	switch (letter) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 't':
		return is_test;
	case 'T':
		return is_test ? operand : 0;
	case 'q':
		return decoder->rex & REX_W ? 8 : operand;
	case 'a':
		return decoder->has_short_address ? 4 : 8;
	default:
		return 0;
	}
}

bool tc_x86_decode(const u8 *bytes, struct tc_x86_instruction *ret)
{
	struct decoder decoder = { .bytes = bytes };
	char letter;

	*ret = (struct tc_x86_instruction){ .reg = TC_X86_NO_REGISTER,
					    .rm = TC_X86_NO_REGISTER,
					    .base = TC_X86_NO_REGISTER };
	letter = take_opcode(&decoder, ret);
	if (letter == 'm' || letter == 'B' || letter == 'Z' || letter == 't' || letter == 'T')
		take_modrm(&decoder, ret);
	ret->immediate = take_number(&decoder, immediate_size(&decoder, letter, ret->reg % 8 < 2));
	ret->is_wide = decoder.rex & REX_W;
	ret->size = decoder.size;
	return letter != 'x' && decoder.size <= TC_X86_MAX_SIZE;
}
