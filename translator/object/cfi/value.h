/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What CFI says about a register of the caller, as a term over the registers of this frame. */
#pragma once

#include "runtime/tables/unwind.h"
#include "translator/object/elf/cursor.h"

/* Why no rule can express something: X(name, the words for the user). */
#define CFI_OBSTACLES(X)                                                      \
	X(OPERATION, "an expression with an unsupported operation")           \
	X(ARITHMETIC, "an expression that combines or scales registers")      \
	X(INDIRECTION, "an expression with more than one load")               \
	X(REGISTER, "a base register that a walk does not follow")            \
	X(COMPUTED, "a register that is computed rather than saved")          \
	X(OFFSET, "an offset that is too large")                              \
	X(UNSPECIFIED, "no rule for the frame address or the return address") \
	X(INSTRUCTION, "an unknown, misplaced or truncated instruction")      \
	X(LIMIT, "more distinct rules or expanded rows than a table holds")

enum cfi_obstacle {
	CFI_NO_OBSTACLE,
#define X(name, words) CFI_OBSTACLE_##name,
	CFI_OBSTACLES(X)
#undef X
		CFI_OBSTACLE_COUNT
};

/* Stands where a DWARF register number would. */
#define CFI_BASE_CFA 0xffffU

enum cfi_value_kind {
	CFI_UNKNOWN, /* because of obstacle */
	CFI_UNDEFINED,
	CFI_CONSTANT, /* offset */
	CFI_SCALED,   /* index * scale */
	CFI_SUM,      /* base + offset */
	CFI_LOAD,     /* *(base + offset) + addend */
};

struct cfi_value {
	u8 kind; /* enum cfi_value_kind */
	u8 obstacle;
	u16 base;
	u8 index, scale; /* unless scale is 0, index * scale is added to the offset */
	s64 offset, addend;
};

static inline struct cfi_value cfi_unknown(enum cfi_obstacle obstacle)
{
	return (struct cfi_value){ .kind = CFI_UNKNOWN, .obstacle = obstacle };
}

static inline struct cfi_value cfi_sum(u16 base, s64 offset)
{
	return (struct cfi_value){ .kind = CFI_SUM, .base = base, .offset = offset };
}

/* The same for a register number that comes from the file. */
static inline struct cfi_value cfi_register(u64 number, s64 offset)
{
	return number < CFI_BASE_CFA ? cfi_sum(number, offset) : cfi_unknown(CFI_OBSTACLE_REGISTER);
}

struct cfi_value cfi_load(struct cfi_value address);

/*
 * Only the lowest bits of the program counter are the same wherever an object is loaded, and a
 * PLT's expression depends on just those: its value repeats with this period at most.
 */
#define CFI_PC_PERIOD 64

struct cfi_expression {
	struct cursor code;
	enum tc_machine machine;
	bool starts_with_cfa;
	u32 pc_bits;  /* the program counter modulo CFI_PC_PERIOD */
	bool uses_pc; /* set by the evaluation */
};

struct cfi_value cfi_evaluate(struct cfi_expression *expression);
