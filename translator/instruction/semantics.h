/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction does to registers and memory, the same for every machine. */
#pragma once

#include "translator/instruction/instruction.h"

#define MAX_TRANSFERS 3

enum operand_kind { OPERAND_UNKNOWN, OPERAND_CONSTANT, OPERAND_REGISTER, OPERAND_MEMORY };

struct transfer_operand {
	enum operand_kind kind;
	u8 number; /* the register; or the base of the address, TC_NO_REGISTER if it is not known */
	u8 size;
	s64 offset; /* into the register, or from the base; or the constant */
};

enum transfer_op {
	TRANSFER_COPY,
	TRANSFER_COPY_SIGNED,
	TRANSFER_ADD,
	TRANSFER_SUBTRACT,
	TRANSFER_AND,
	TRANSFER_OR,
	TRANSFER_SHIFT_LEFT,
	TRANSFER_SHIFT_RIGHT,
	TRANSFER_SHIFT_RIGHT_SIGNED,
};

/* to = left op right. The other bytes of a register become zero, unless keeps_rest. */
struct transfer {
	enum transfer_op op;
	struct transfer_operand to, left, right;
	bool keeps_rest;
	bool is_push; /* it may only be there to move the stack pointer */
};

struct semantics {
	struct instruction instruction;
	u64 read;    /* registers whose contents it is known to depend on */
	u64 written; /* those that it may change; what a callee does is not included */
	u32 bases;   /* general registers that are the base of a memory operand, or of a lea's */
	/* They happen at once. What else is written gets a value that is not known. */
	struct transfer transfers[MAX_TRANSFERS];
	u32 transfer_count;
};

/* False if there is no valid instruction. */
bool semantics_decode(const struct machine_code *code, struct semantics *ret);

static inline struct transfer_operand constant_operand(s64 number)
{
	return (struct transfer_operand){ OPERAND_CONSTANT, TC_NO_REGISTER, sizeof(u64), number };
}

static inline struct transfer_operand register_operand(u8 number, u8 size)
{
	return (struct transfer_operand){ OPERAND_REGISTER, number, size, 0 };
}

static inline struct transfer_operand memory_operand(u8 base, s64 offset, u8 size)
{
	return (struct transfer_operand){ OPERAND_MEMORY, base, size, offset };
}

/* Also notes the registers that it reads and writes. */
void semantics_add(struct semantics *semantics, struct transfer transfer);
/* Adds a constant to a register of that size. */
void semantics_advance(struct semantics *semantics, u8 number, u8 size, s64 distance);
