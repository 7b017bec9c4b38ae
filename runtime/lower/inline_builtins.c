// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins whose result the host keeps where lowered code can load it. */
#include "runtime/lower/internal.h"

static void load_string(struct tc_lowering *l, const struct tc_inline_load *load)
{
	struct tc_address to = tc_slot_address(l, l->insn->result);

	for (s32 at = 0; at < load->size; at += sizeof(u64)) {
		tc_emit_load(l->e, BPF_DW, TC_R1, TC_AT(TC_R0, load->offset + at));
		tc_emit_store(l->e, BPF_DW, TC_AT(to.base, to.offset + at), TC_R1);
	}
	tc_emit_store_immediate(l->e, BPF_B, TC_AT(to.base, to.offset + load->size - 1), 0);
}

static void load_result(struct tc_lowering *l, const struct tc_inline_load *load)
{
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_LANE, load->base));
	if (tc_operand_type(l->insn->result) == 's') {
		load_string(l, load);
		return;
	}
	if (load->size)
		tc_emit_load(l->e, load->size == sizeof(u32) ? BPF_W : BPF_DW, TC_R0,
			     TC_AT(TC_R0, load->offset));
	tc_store_result(l);
}

bool tc_lower_inline_builtin(struct tc_lowering *l)
{
	struct tc_inline_load load = {};
	s32 argument = 0;

	if (l->insn->result == TC_NONE ||
	    (l->insn->operand_count && !tc_is_small_constant(l, l->operands[0], &argument)) ||
	    !tc_host_inline_load(l->insn->index, argument, &load))
		return false;
	if (!load.guard) {
		load_result(l, &load);
		return true;
	}

	struct tc_stub stub = { .kind = TC_STUB_BUILTIN, .at = l->at, .back = tc_new_label(l->e) };

	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(context.site_number));
	tc_emit_load(l->e, BPF_B, TC_R0, TC_AT(TC_R0, load.guard));
	tc_emit_branch_immediate(l->e, BPF_JLE, TC_R0, load.floor, tc_add_stub(l, stub));
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_LANE, load.base));
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_R0, load.offset));
	tc_bind_label(l->e, stub.back);
	tc_store_result(l);
	return true;
}
