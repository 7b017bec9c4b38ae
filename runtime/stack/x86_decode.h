/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits an x86-64 instruction into its fields. The kernel does not export its own decoder. */
#pragma once

#include "runtime/platform.h"

#define TC_X86_MAX_SIZE 15

/* Registers, as instructions encode them. */
enum { TC_X86_RSP = 4, TC_X86_RBP = 5, TC_X86_NO_REGISTER = 16 };

/* Added to the last byte of an opcode. Those of all further maps, VEX and EVEX are not told apart.
 */
enum { TC_X86_0F = 0x100, TC_X86_OTHER_MAP = 0x200 };

#define TC_X86_NOP (TC_X86_0F + 0x1f)

struct tc_x86_instruction {
	u8 size;
	bool is_wide; /* REX.W */
	u16 opcode;
	/* From the ModRM byte. An opcode that ends in a register's number has that in rm. */
	u8 reg, rm, base;
	bool has_index;
	s32 displacement;
	s32 immediate; /* or a branch's distance; the low half of a longer one */
};

/* bytes has TC_X86_MAX_SIZE of them. Returns false for an opcode that 64-bit code cannot have. */
bool tc_x86_decode(const u8 *bytes, struct tc_x86_instruction *ret);
