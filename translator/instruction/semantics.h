/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction does to registers and memory, the same for every machine. */
#pragma once

#include "translator/instruction/instruction.h"

/* General registers go by their DWARF numbers. Vector registers follow, in their order. */
#define FIRST_VECTOR REGISTER_COUNT
#define ALL_REGISTER_COUNT 64
#define VECTOR_SIZE 16
#define MAX_TRANSFERS 3

static inline u64 register_bit(u32 number)
{
	return number < ALL_REGISTER_COUNT ? 1ULL << number : 0;
}

enum datum_kind { DATUM_UNKNOWN, DATUM_CONSTANT, DATUM_REGISTER, DATUM_MEMORY };

struct datum {
	enum datum_kind kind;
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
	struct datum to, left, right;
	bool keeps_rest;
	bool is_push; /* it may only be there to move the stack pointer */
};

struct effect {
	struct instruction instruction;
	u64 read;    /* registers whose contents it is known to depend on */
	u64 written; /* those that it may change; what a callee does is not included */
	/* They happen at once. What else is written gets a value that is not known. */
	struct transfer transfers[MAX_TRANSFERS];
	u32 transfer_count;
};

/* False if there is no valid instruction. */
bool effect_at(struct binary *binary, u32 address, struct effect *ret);

/* x86_effect.c and arm64_effect.c complete an effect whose instruction is set. */
void x86_describe_effect(struct binary *binary, struct effect *effect);
void arm64_describe_effect(struct binary *binary, struct effect *effect);

static inline struct datum datum_constant(s64 number)
{
	return (struct datum){ DATUM_CONSTANT, TC_NO_REGISTER, sizeof(u64), number };
}

static inline struct datum datum_register(u8 number, u8 size)
{
	return (struct datum){ DATUM_REGISTER, number, size, 0 };
}

static inline struct datum datum_memory(u8 base, s64 offset, u8 size)
{
	return (struct datum){ DATUM_MEMORY, base, size, offset };
}

/* Also notes the registers that it reads and writes. */
void effect_add(struct effect *effect, struct transfer transfer);
/* Adds a constant to a register of that size. */
void effect_advance(struct effect *effect, u8 number, u8 size, s64 distance);
