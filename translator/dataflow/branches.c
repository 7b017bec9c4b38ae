// SPDX-License-Identifier: GPL-2.0-or-later
/* What a branch decides. Bytecode is in source order, so that is a run of instructions. */
#include "translator/dataflow/graph.h"

u32 dataflow_target(const struct dataflow *flow, u32 insn)
{
	u32 target = flow->image.insns[insn].target;

	return target == TC_NONE ? 0 : dataflow_function(flow, insn)->first_insn + target;
}

u32 dataflow_join(struct dataflow *flow, u32 branch)
{
	const struct tc_function *function = dataflow_function(flow, branch);
	u32 end = function->first_insn + function->insn_count, join = branch + 1;

	for (u32 at = branch; at < join && dataflow_spend(flow, 1); at++) {
		u32 target = dataflow_target(flow, at);

		/* What follows a `next` or a `continue` depends on it too. */
		if (!tc_op_falls_through(flow->image.insns[at].op) && target <= branch)
			return end;
		join = max_t(u32, join, target);
	}
	return join;
}

bool dataflow_is_behind(struct dataflow *flow, u32 insn, u32 branch, bool is_taken)
{
	const struct tc_function *function = dataflow_function(flow, branch);
	u32 first = is_taken ? dataflow_target(flow, branch) : branch + 1;

	if (first <= branch || first > insn || dataflow_function(flow, insn) != function ||
	    (is_taken && tc_op_falls_through(flow->image.insns[first - 1].op)) ||
	    !dataflow_spend(flow, function->insn_count))
		return false;
	for (u32 at = function->first_insn; at < function->first_insn + function->insn_count;
	     at++) {
		u32 target = dataflow_target(flow, at);
		bool is_inside = (at >= first && at <= insn) || (is_taken && at == branch);

		if (!is_inside && target >= first && target <= insn)
			return false;
	}
	return true;
}
