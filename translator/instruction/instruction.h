/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one decoder of machine code, for x86-64, i386 and arm64. It takes bytes, and knows no file.
 * This header has an instruction's control flow and main operand; semantics.h adds its data flow.
 */
#pragma once

#include "runtime/abi/site.h"
#include "translator/instruction/registers.h"

#define MAX_INSTRUCTION_SIZE 15

struct machine_code {
	enum tc_machine machine;
	const u8 *bytes;
	size_t size;	  /* it may go on after the instruction */
	u32 address;	  /* object-relative */
	u64 link_address; /* of the same byte, from which arm64 finds its page */
};

enum flow {
	FLOW_ON,
	FLOW_NOP,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

/* base + index * scale + displacement, or the memory at that address. */
struct operand {
	u8 base, index; /* or TC_NO_REGISTER */
	u8 scale;
	u8 memory_size;	     /* 0 if it is not in memory */
	bool is_pc_relative; /* to the start of the instruction */
	bool is_page;	     /* adrp: a later instruction adds the low bits */
	s64 displacement;
};

struct instruction {
	u32 address; /* object-relative, as is target */
	u8 size;
	enum flow flow;
	/* A direct jump or call. condition is as in struct tc_user_return_settings. */
	u32 target, condition;
	u32 popped; /* by a return, after its address */

	/* An indirect jump's target, what is put in destination, or else any memory used. */
	bool has_operand;
	struct operand operand;
	u8 destination; /* or TC_NO_REGISTER */
	u32 written;	/* a bit for each register */
	bool is_sum;	/* what it writes is the sum of two variables */
	u32 compared;	/* the constant in a comparison */

	u32 opcode; /* the same for those that do the same, whatever their operands or condition */
	u64 effect_key; /* equal for calls of one function, and stores to one address; or 0 */
	bool stores;	/* other than to the stack */
	bool is_vector; /* it computes, loads or stores several elements at once */

	bool only_loads_vector; /* by a VEX or EVEX move, broadcast or xor */
	bool raises_sp, writes_sp;
	bool is_system_call;
	bool is_padding;    /* no nop, but assemblers pad i386 code with it */
	bool is_zeros;	    /* on x86, where they are valid */
	bool is_switch;	    /* an indirect jump that says that it leads to no function */
	bool is_unfollowed; /* a branch whose condition or target the module cannot work out */
	bool is_unlikely;   /* no compiler emits it, so it is probably data */
};

/* False if there is no valid instruction. */
bool instruction_decode(const struct machine_code *code, struct instruction *ret);
/* That of a jump that is taken when this one is not. */
u32 opposite_condition(enum tc_machine machine, u32 condition);

/* A call is taken to return. */
static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->flow <= FLOW_CALL ||
	       (instruction->flow == FLOW_JUMP && instruction->condition);
}

/* The address that a pc-relative operand computes or reads. */
static inline u32 instruction_pc_relative(const struct instruction *instruction)
{
	return instruction->address + instruction->operand.displacement;
}

/* x86_uprobes.c: whether the kernel accepts a uprobe on it, and runs it correctly then. */
bool x86_takes_uprobe(const struct machine_code *code);

/*
 * arm64.c: if the instruction does nothing but load from the top of the stack and pop it, this says
 * so in the settings of a return.
 */
bool arm64_describe_pop(const struct machine_code *code, struct tc_user_return_settings *ret);
