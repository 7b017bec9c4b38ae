/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a script does with each global. It is in flight if one event leaves it for a later one, so
 * that it is false once an event has been missed: a start time, a flag, a table of allocations, a
 * gauge. Totals, maxima and first values only ever lack something, and are not.
 */
#pragma once

#include "translator/dataflow/graph.h"

/* How the handlers of events write a global. */
enum write_kind {
	WRITE_ADDS = 1 << 0,
	WRITE_SUBTRACTS = 1 << 1,
	WRITE_CLEARS = 1 << 2,	  /* delete, or 0 or "" */
	WRITE_CONSTANT = 1 << 3,  /* any other */
	WRITE_EXTREME = 1 << 4,	  /* if (x > max) max = x */
	WRITE_ONCE_ONLY = 1 << 5, /* if (!first) first = x */
	WRITE_INITIAL = 1 << 6,	  /* likewise, with a constant */
	WRITE_VALUE = 1 << 7,	  /* any other */
};

#define WRITE_ACCUMULATES (WRITE_ADDS | WRITE_SUBTRACTS | WRITE_EXTREME)

/* What becomes of the result of a GET or a HAS. */
enum read_kind {
	READ_TESTED = 1 << 0,	  /* against a constant */
	READ_USED = 1 << 1,	  /* in any other way */
	READ_SUBTRACTED = 1 << 2, /* perhaps after other arithmetic */
};

struct global_use {
	u32 writes;   /* enum write_kind */
	u32 constant; /* the operand of WRITE_CONSTANT */
	u32 writer;   /* the first function that writes it for an event */
	bool has_several_constants;
	bool holds_time;
	bool is_ordered; /* against what is no constant */
	bool is_subtracted, is_subtracted_by_events;
	bool is_read_by_events, is_read_by_reports;
	bool has_other_keys; /* than tid(), in the handlers of events */
	bool is_in_flight;
	bool is_compared; /* a total, with one that other events add to */
	VEC(u32) sets;	  /* the instructions by which events assign it */
};

struct global_uses {
	struct dataflow flow;
	struct global_use *of;	      /* each global */
	u8 *kinds;		      /* each instruction's enum write_kind or enum read_kind */
	struct global_use **compared; /* for each instruction, a total among its operands */
	/* Otherwise the script is too large, and all that it assigns is taken to be in flight. */
	bool is_exact;
};

/* Returns false if there are no globals, or the image is malformed. To be released either way. */
bool global_uses_init(struct global_uses *uses, const struct bundle *bundle);
void global_uses_release(struct global_uses *uses);

/* NULL unless the instruction names a global. */
static inline struct global_use *global_use_of(const struct global_uses *uses, u32 insn)
{
	const struct tc_insn *at = &uses->flow.image.insns[insn];

	return tc_op_names_global(at->op) ? &uses->of[at->index] : NULL;
}

static inline bool insn_reads_global(const struct tc_insn *insn)
{
	if (insn->op == TC_OP_INCREASE)
		return insn->result != TC_NONE;
	return tc_op_names_global(insn->op) && insn->op != TC_OP_SET && insn->op != TC_OP_SAMPLE &&
	       insn->op != TC_OP_DELETE;
}

static inline bool insn_writes_global(const struct tc_insn *insn)
{
	return insn->op == TC_OP_SET || insn->op == TC_OP_INCREASE || insn->op == TC_OP_SAMPLE ||
	       insn->op == TC_OP_DELETE;
}
