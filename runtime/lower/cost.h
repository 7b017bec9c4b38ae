/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an instruction costs, in machine instructions, roughly and rather too high. Counting work
 * instead of reading a clock gives the same verdict on every machine, however busy its host is.
 * tests/guest/limits/test_latency.py holds these figures against the truth.
 */
#pragma once

#include "runtime/exec/state.h"

struct tc_cost {
	u32 fixed;
	u32 per_byte; /* of the strings that it takes from slots, and gives */
	u32 variable; /* the most that it charges itself, unless it is unbounded */
	/* It calls tc_spend(), and so can fail, be suspended and start again. */
	bool is_unbounded;
};

struct tc_cost tc_insn_cost(const struct tc_program *program, const struct tc_insn *insn);
/* The most that it can cost beyond the fixed part. */
u64 tc_insn_worst_extra(const struct tc_program *program, const struct tc_insn *insn,
			const struct tc_cost *cost);

/* For the host, which charges these for each stack that it takes. */
#define TC_SNAPSHOT_WORD_COST 100

static inline u32 tc_stack_cost(u32 depth)
{
	return 2000 + 600 * depth;
}
