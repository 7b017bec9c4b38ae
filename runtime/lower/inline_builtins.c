// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins whose result the host keeps where lowered code can load it. */
#include "runtime/lower/internal.h"

static void load_string(struct tc_lowering *l, const struct tc_shortcut *shortcut)
{
	struct tc_address to = tc_slot_address(l, l->insn->result);

	for (s32 at = 0; at < shortcut->size; at += sizeof(u64)) {
		tc_emit_load(l->e, BPF_DW, TC_R1, TC_AT(TC_R0, shortcut->offset + at));
		tc_emit_store(l->e, BPF_DW, TC_AT(to.base, to.offset + at), TC_R1);
	}
	tc_emit_store_immediate(l->e, BPF_B, TC_AT(to.base, to.offset + shortcut->size - 1), 0);
}

static void load_result(struct tc_lowering *l, const struct tc_shortcut *shortcut)
{
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_LANE, shortcut->base));
	if (tc_operand_type(l->insn->result) == 's') {
		load_string(l, shortcut);
		return;
	}
	if (shortcut->size)
		tc_emit_load(l->e, shortcut->size == sizeof(u32) ? BPF_W : BPF_DW, TC_R0,
			     TC_AT(TC_R0, shortcut->offset));
	tc_store_result(l);
}

bool tc_lower_shortcut(struct tc_lowering *l)
{
	struct tc_shortcut shortcut = {};
	s32 argument = 0;

	if (l->insn->result == TC_NONE ||
	    (l->insn->operand_count && !tc_is_small_constant(l, l->operands[0], &argument)) ||
	    !tc_host_shortcut(l->insn->index, argument, &shortcut))
		return false;
	if (!shortcut.guard) {
		load_result(l, &shortcut);
		return true;
	}

	struct tc_stub stub = { .kind = TC_STUB_BUILTIN, .at = l->at, .back = tc_new_label(l->e) };

	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(context.site_number));
	tc_emit_load(l->e, BPF_B, TC_R0, TC_AT(TC_R0, shortcut.guard));
	tc_emit_branch_immediate(l->e, BPF_JLE, TC_R0, shortcut.floor, tc_add_stub(l, stub));
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_LANE, shortcut.base));
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_R0, shortcut.offset));
	tc_place_label(l->e, stub.back);
	tc_store_result(l);
	return true;
}
