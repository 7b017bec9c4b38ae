/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The def-use graph of an image: where each value goes, through slots, calls and returns but not
 * through globals. It is made of bytecode, so it serves for bundles of any age. A function has one
 * set of values for all its callers. Instructions count from the image's first.
 */
#pragma once

#include "runtime/image/image.h"
#include "translator/bundle/bundle.h"

/* What a value may be. */
enum value_fact {
	MAY_BE_ZERO = 1 << 0,	  /* the constant 0, "" or the empty stack */
	MAY_BE_NEGATED = 1 << 1,  /* a negative constant, or -x */
	MAY_BE_POSITIVE = 1 << 2, /* neither of those */
	MAY_VARY = 1 << 3,	  /* not a constant */
	MAY_BE_TID = 1 << 4,
	MAY_BE_OTHER = 1 << 5, /* than tid() */
	MAY_BE_TIME = 1 << 6,  /* a clock's reading, in any unit; not the difference of two */
};

/* The handlers that lead to a function. */
enum caller {
	CALLED_BY_EVENT = 1 << 0,  /* one that a budget may pass over */
	CALLED_BY_REPORT = 1 << 1, /* of a timer, a file, end or error */
};

struct dataflow {
	const struct bundle *bundle;
	struct tc_image image;
	struct arena arena;
	u64 work; /* steps so far */

	u32 *function_of; /* each instruction's */
	u8 *callers;	  /* each function's enum caller */
	VEC(u32) calls;

	/* A value's number is that of the instruction whose result it is, or higher. */
	VEC(struct flow_value) values;
	VEC(struct flow_edge) edges;
	VEC(u32) inputs;   /* the values of all operands */
	u32 *first_input;  /* each instruction's */
	u32 *first_passed; /* each function's result, which its parameters follow */
	VEC(u32) queue;
	u32 walk;
};

/* Returns false if the image is malformed. The graph is to be released either way. */
bool dataflow_init(struct dataflow *flow, const struct bundle *bundle);
void dataflow_release(struct dataflow *flow);

/* Counts work. Once this is false, walks stop short and what they have found cannot be trusted. */
static inline bool dataflow_spend(struct dataflow *flow, u64 steps)
{
	return (flow->work += steps) < 4 << 20;
}

/* An operand's enum value_fact. */
u32 dataflow_facts(const struct dataflow *flow, u32 insn, u32 operand);

/* Is shown each use of a value and of its copies. Returns whether to go on to the result. */
typedef bool dataflow_visitor(void *arg, u32 insn, u32 operand);

/* A walk begins, is given its first values, and runs. The visitor may add further ones. */
void dataflow_begin(struct dataflow *flow);
void dataflow_add(struct dataflow *flow, u32 value);
void dataflow_run(struct dataflow *flow, dataflow_visitor *visit, void *arg);
/* All three, for one instruction's result. */
void dataflow_follow(struct dataflow *flow, u32 insn, dataflow_visitor *visit, void *arg);

/* Gives each function the bits of those that it calls. */
void dataflow_spread_to_callers(struct dataflow *flow, u8 *bits);

static inline const struct tc_function *dataflow_function(const struct dataflow *flow, u32 insn)
{
	return &flow->image.functions[flow->function_of[insn]];
}

static inline bool dataflow_is_called_by(const struct dataflow *flow, u32 insn, enum caller caller)
{
	return flow->callers[flow->function_of[insn]] & caller;
}

/* branches.c */

/* Where an instruction jumps to; 0 if it does not. */
u32 dataflow_target(const struct dataflow *flow, u32 insn);
/* The first instruction that runs whichever way a branch goes, or the end of the function. */
u32 dataflow_join(struct dataflow *flow, u32 branch);
/* Whether the only way to an instruction is for a branch to be taken, or for it not to be. */
bool dataflow_is_behind(struct dataflow *flow, u32 insn, u32 branch, bool is_taken);
