// SPDX-License-Identifier: GPL-2.0-or-later
/* Lowers what enum tc_pairing_mode adds to an instruction. See in_flight.h. */
#include "runtime/exec/output.h"
#include "runtime/globals/in_flight.h"
#include "runtime/lower/internal.h"

static bool may_be_left_out(const struct tc_insn *insn)
{
	switch (insn->op) {
	case TC_OP_INCREASE:
		return true;
	case TC_OP_SET:
	case TC_OP_SAMPLE:
	case TC_OP_DELETE:
	case TC_OP_PRINT:
	case TC_OP_PRINT_HISTOGRAM:
	case TC_OP_BUILTIN:
		/* A slot is not cleared if an instruction is sure to write it. */
		return insn->result == TC_NONE;
	default:
		return false;
	}
}

u32 tc_pairing_mode(const struct tc_program *program, const struct tc_insn *insn)
{
	u32 allowed = (may_be_left_out(insn) ? TC_NEEDS_PAIRING : 0) |
		      (insn->op == TC_OP_GET ? TC_EXPECTS_ELEMENT : 0) |
		      (insn->op == TC_OP_INCREASE ? TC_STOPS_AT_ZERO : 0) |
		      (insn->op == TC_OP_FOREACH_NEXT ? TC_BEGINS_PAIRING : 0);

	return program->in_flight ? insn->mode & allowed : 0;
}

void tc_begin_pairing(struct tc_lowering *l)
{
	tc_emit_store_immediate(l->e, BPF_B, TC_IN_LANE(is_unpaired), false);
}

u32 tc_skip_without_gaps(struct tc_lowering *l)
{
	u32 label = tc_new_label(l->e);

	tc_emit_pointer(l->e, TC_R0, &l->program->in_flight->has_gaps);
	tc_emit_load(l->e, BPF_B, TC_R0, TC_AT(TC_R0, 0));
	tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, label);
	return label;
}

u32 tc_skip_if_unpaired(struct tc_lowering *l)
{
	u32 runs = tc_new_label(l->e), done = tc_new_label(l->e);

	tc_emit_load(l->e, BPF_B, TC_R0, TC_IN_LANE(is_unpaired));
	tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, runs);
	if (tc_insn_prints(l->insn))
		tc_call_with_lane(l, tc_output_withdraw);
	if (l->insn->result != TC_NONE) {
		tc_emit_constant(l->e, TC_R0, 0);
		tc_store_result(l);
	}
	tc_emit_jump(l->e, done);
	tc_bind_label(l->e, runs);
	return done;
}
