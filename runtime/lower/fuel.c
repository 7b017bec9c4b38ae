// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeping count of a handler's work. Fixed costs are charged in bulk: a function's when it is
 * called, and a loop's at each turn. Strings are charged by their length, as they are used.
 */
#include "runtime/lower/cost.h"
#include "runtime/lower/internal.h"

/* How much a function may cost, at worst, before it has to look at its fuel as it goes. */
#define UNCHECKED_WORK (TC_MAX_ATOMIC_WORK / 6)

void tc_sum_costs(struct tc_lowering *l)
{
	l->worst = l->routine->cost;
	l->costs[0] = 0;
	for (u32 at = 0; l->routine->uses_fuel && at < l->function->insn_count; at++)
		l->costs[at + 1] = l->costs[at] + tc_insn_cost(l->program, &l->insns[at]).fixed;
}

void tc_lower_spending(struct tc_lowering *l, u64 cost)
{
	struct tc_stub stub = { .kind = TC_STUB_REFUEL };

	if (!l->routine->uses_fuel)
		return;
	stub.failed = tc_failure_label(l);
	stub.back = tc_new_label(l->e);
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(fuel));
	if (cost) {
		tc_emit_alu_immediate(l->e, BPF_SUB, TC_R0,
				      (s32)min_t(u64, cost, 2 * TC_MAX_ATOMIC_WORK));
		tc_emit_store(l->e, BPF_DW, TC_IN_LANE(fuel), TC_R0);
	}
	tc_emit_branch_immediate(l->e, BPF_JSLT, TC_R0, 0, tc_add_stub(l, stub));
	tc_bind_label(l->e, stub.back);
}

static void charge_string(struct tc_lowering *l, u32 operand, u32 per_byte)
{
	if (TC_OPERAND_KIND(operand) != TC_STRING_SLOT || !per_byte)
		return;
	tc_load_operand(l, TC_R2, operand);
	tc_emit_constant(l->e, TC_R3, per_byte);
	tc_call_with_lane(l, tc_charge_string);
}

void tc_lower_fuel_before(struct tc_lowering *l)
{
	struct tc_cost cost;
	u64 extra;

	if (!l->routine->uses_fuel)
		return;
	cost = tc_insn_cost(l->program, l->insn);
	extra = tc_insn_worst_extra(l->program, l->insn, &cost);
	l->worst += extra;
	for (u32 i = 0; i < l->insn->operand_count; i++)
		charge_string(l, l->operands[i], cost.per_byte);
	if (l->worst > UNCHECKED_WORK && (extra || !l->at))
		tc_lower_spending(l, 0);
}

void tc_lower_fuel_after(struct tc_lowering *l)
{
	if (l->routine->uses_fuel && l->insn->op != TC_OP_MOVE &&
	    TC_OPERAND_KIND(l->insn->result) == TC_STRING_SLOT)
		charge_string(l, l->insn->result, tc_insn_cost(l->program, l->insn).per_byte);
}
