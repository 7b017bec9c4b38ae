/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction does to the flow of control, the same for every machine. */
#pragma once

#include "translator/probes/code/code.h"

/* Registers go by their DWARF numbers, which are below this. */
#define REGISTER_COUNT 32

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
	s64 displacement;
};

struct instruction {
	u32 address; /* object-relative, as is target */
	u8 size;
	enum flow flow;
	/* A direct jump or call. condition is as in struct tc_user_return_settings. */
	u32 target, condition;
	u32 popped; /* by a return, after its address */

	/* An indirect jump's target, what is put in destination, or else just memory that is used.
	 */
	bool has_operand;
	struct operand operand;
	u8 destination; /* or TC_NO_REGISTER */
	u32 written;	/* a bit for each register */
	bool is_sum;	/* what it writes is the sum of two variables */
	u32 compared;	/* the constant in a comparison */

	u32 opcode; /* the same for those that do the same, whatever their operands or condition */
	u64 effect_key; /* the same for calls of one function, and for stores to one place; or 0 */
	bool stores;	/* other than to the stack */
	bool is_vector; /* it computes, loads or stores several elements at once */

	bool raises_sp, writes_sp;
	bool is_switch;	    /* an indirect jump that says that it leads to no function */
	bool is_unfollowed; /* a branch whose condition or target the module cannot work out */
	bool is_unlikely;   /* no compiler emits it, so it is probably data */
};

/* False if there is no valid instruction. */
bool decode(struct binary *binary, u32 address, struct instruction *ret);
/* That of a jump that is taken when this one is not. */
u32 opposite_condition(const struct binary *binary, u32 condition);

/* x86.c */
bool x86_decode(struct binary *binary, struct instruction *instruction);
bool x86_takes_uprobe(struct binary *binary, struct object_address address);
/*
 * i386 code finds the GOT by a call that gives its own address, and an add to that. If this is such
 * a call, the result is the add.
 */
bool x86_gets_own_address(struct binary *binary, const struct instruction *call,
			  struct instruction *ret);
address_list x86_addresses_taken(struct binary *binary, struct object_address start, u32 size);

/* arm64.c */
bool arm64_decode_instruction(struct binary *binary, struct instruction *instruction);
u32 arm64_opposite_condition(u32 instruction);
/*
 * If the instruction at address does nothing but load from the top of the stack and pop it, this
 * says so in the settings of a return.
 */
bool arm64_describe_pop(struct binary *binary, u32 address, struct tc_user_return_settings *ret);
