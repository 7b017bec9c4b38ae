// SPDX-License-Identifier: GPL-2.0-or-later
/* Getting at operands and results. */
#include "runtime/exec/string.h"
#include "runtime/lower/internal.h"

u32 tc_empty_operand(const struct tc_lowering *l, char type)
{
	if (type == 's')
		return TC_OPERAND(TC_STRING_CONST, l->program->image.counts[TC_SECTION_STRINGS]);
	return TC_OPERAND(TC_EMPTY_STACK, 0); /* which loads as 0 */
}

bool tc_is_small_constant(const struct tc_lowering *l, u32 operand, s32 *ret)
{
	s64 value;

	if (TC_OPERAND_KIND(operand) != TC_LONG_CONST)
		return false;
	value = l->program->image.longs[TC_OPERAND_INDEX(operand)];
	*ret = (s32)value;
	return value == *ret;
}

void tc_load_operand(struct tc_lowering *l, enum tc_register to, u32 operand)
{
	switch (TC_OPERAND_KIND(operand)) {
	case TC_LONG_SLOT:
	case TC_STACK_SLOT:
		tc_emit_load(l->e, BPF_DW, to, tc_slot_address(l, operand));
		break;
	case TC_STRING_SLOT:
	case TC_ITERATOR:
		tc_emit_address(l->e, to, tc_slot_address(l, operand));
		break;
	case TC_LONG_CONST:
		tc_emit_constant(l->e, to, l->program->image.longs[TC_OPERAND_INDEX(operand)]);
		break;
	case TC_STRING_CONST:
		tc_emit_pointer(l->e, to, l->program->strings[TC_OPERAND_INDEX(operand)]);
		break;
	default:
		tc_emit_constant(l->e, to, 0);
	}
}

void tc_store_operand(struct tc_lowering *l, struct tc_address to, u32 operand)
{
	s32 value;

	if (tc_is_small_constant(l, operand, &value)) {
		tc_emit_store_immediate(l->e, BPF_DW, to, value);
	} else {
		tc_load_operand(l, TC_R0, operand);
		tc_emit_store(l->e, BPF_DW, to, TC_R0);
	}
}

/* From the last, which is the likeliest to be in R0 still. */
u32 tc_pass_values(struct tc_lowering *l, u32 count)
{
	u32 wild = 0;

	while (count--) {
		struct tc_address to = TC_IN_LANE(values);

		to.offset += count * sizeof(union tc_value);
		if (l->operands[count] == TC_ANY)
			wild |= 1U << count;
		else
			tc_store_operand(l, to, l->operands[count]);
	}
	return wild;
}

void tc_store_result(struct tc_lowering *l)
{
	u32 result = l->insn->result;

	if (tc_operand_type(result) == 's') {
		tc_emit_alu(l->e, BPF_MOV, TC_R2, TC_R0);
		tc_load_operand(l, TC_R1, result);
		tc_emit_call(l->e, tc_string_copy);
	} else if (result != TC_NONE) {
		tc_emit_store(l->e, BPF_DW, tc_slot_address(l, result), TC_R0);
	}
}

/* Not if the slot is also read, or if a catch could see it half written. */
static bool can_write_in_place(const struct tc_lowering *l)
{
	for (u32 i = 0; i < l->insn->operand_count; i++)
		if (l->operands[i] == l->insn->result)
			return false;
	return l->insn->result != TC_NONE && l->insn->on_error == TC_NONE;
}

void tc_load_result_buffer(struct tc_lowering *l, enum tc_register to)
{
	if (can_write_in_place(l))
		tc_load_operand(l, to, l->insn->result);
	else
		tc_emit_load(l->e, BPF_DW, to, TC_IN_LANE(scratch));
}

void tc_keep_result_buffer(struct tc_lowering *l)
{
	if (can_write_in_place(l))
		return;
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(scratch));
	tc_store_result(l);
}
