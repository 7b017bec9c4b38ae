// SPDX-License-Identifier: GPL-2.0-or-later
/* Lowers the instructions that name a global. The commonest on scalars need no call. */
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/globals/foreach.h"
#include "runtime/globals/histogram.h"
#include "runtime/globals/in_flight.h"
#include "runtime/lower/internal.h"

#define IN_STAT(variable, field) \
	TC_AT(TC_LANE, (variable)->shard + offsetof(struct tc_shard, stat.field))

/* Whether the layer depends on the lane; see overlay.h. */
static bool may_be_lower(const struct tc_lowering *l, const struct tc_variable *variable)
{
	return l->routine->is_preemptible && variable->changes;
}

/* May use R0. */
static void load_variable(struct tc_lowering *l, enum tc_register to, struct tc_variable *variable)
{
	tc_emit_pointer(l->e, to, variable);
	if (!may_be_lower(l, variable))
		return;
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(layer_offset));
	tc_emit_alu(l->e, BPF_ADD, to, TC_R0);
}

/* Calls function(lane, variable, R3...). */
static void call_on(struct tc_lowering *l, struct tc_variable *variable, const void *function)
{
	load_variable(l, TC_R2, variable);
	tc_call_with_lane(l, function);
}

/* For a function of the keys and the one operand after them, which can fail. */
static void call_with_value(struct tc_lowering *l, struct tc_variable *variable,
			    const void *function)
{
	tc_pass_values(l, variable->key_count);
	tc_load_operand(l, TC_R3, l->operands[variable->key_count]);
	call_on(l, variable, function);
	tc_check_failure(l);
	tc_store_result(l);
}

static bool is_keyed_by_word(const struct tc_variable *variable)
{
	return variable->key_count == 1 && !variable->has_string_keys;
}

/* Likewise, but the key goes in a register. */
static void call_with_value_and_word(struct tc_lowering *l, struct tc_variable *array,
				     const void *function)
{
	tc_load_operand(l, TC_R3, l->operands[1]);
	tc_load_operand(l, TC_R4, l->operands[0]);
	call_on(l, array, function);
	tc_check_failure(l);
	tc_store_result(l);
}

static struct tc_address scalar_address(struct tc_lowering *l, struct tc_variable *scalar)
{
	load_variable(l, TC_R1, scalar);
	return TC_AT(TC_R1, offsetof(struct tc_variable, value));
}

static void lower_get(struct tc_lowering *l, struct tc_variable *variable)
{
	if (tc_pairing_mode(l->program, l->insn)) {
		u32 unchecked = tc_skip_without_gaps(l);

		tc_pass_values(l, variable->key_count);
		call_on(l, variable, tc_expect_element);
		tc_bind_label(l->e, unchecked);
	}
	if (is_keyed_by_word(variable)) {
		tc_load_operand(l, TC_R3, l->operands[0]);
		call_on(l, variable, tc_array_get_by_word);
	} else if (variable->key_count) {
		tc_pass_values(l, variable->key_count);
		call_on(l, variable, tc_array_get);
	} else {
		tc_emit_load(l->e, BPF_DW, TC_R0, scalar_address(l, variable));
	}
	tc_store_result(l);
}

static void set_scalar(struct tc_lowering *l, struct tc_variable *scalar, u32 operand)
{
	struct tc_address value = scalar_address(l, scalar);

	if (scalar->is_written_by_report)
		tc_emit_store_immediate(
			l->e, BPF_B, TC_AT(TC_R1, offsetof(struct tc_variable, overlay.is_opaque)),
			1);
	if (scalar->global->type == 'l') {
		tc_store_operand(l, value, operand);
		return;
	}
	tc_load_operand(l, TC_R2, operand);
	if (scalar->global->type == 's') {
		tc_emit_load(l->e, BPF_DW, TC_R1, value);
		tc_emit_call(l->e, tc_string_copy);
	} else {
		tc_emit_address(l->e, TC_R1, value);
		tc_emit_call(l->e, tc_stack_assign);
	}
}

/* Adds the operand to a word. Leaves the sum in R0, and an operand that is a slot in R2. */
static void add_to(struct tc_lowering *l, struct tc_address word, u32 operand)
{
	s32 value;

	tc_emit_load(l->e, BPF_DW, TC_R0, word);
	if (tc_is_small_constant(l, operand, &value)) {
		tc_emit_alu_immediate(l->e, BPF_ADD, TC_R0, value);
	} else {
		tc_load_operand(l, TC_R2, operand);
		tc_emit_alu(l->e, BPF_ADD, TC_R0, TC_R2);
	}
	tc_emit_store(l->e, BPF_DW, word, TC_R0);
}

static void increase(struct tc_lowering *l, struct tc_variable *variable)
{
	if (is_keyed_by_word(variable)) {
		call_with_value_and_word(l, variable, tc_array_increase_by_word);
	} else if (variable->key_count) {
		call_with_value(l, variable, tc_array_increase);
	} else {
		add_to(l, scalar_address(l, variable), l->operands[0]);
		tc_store_result(l);
	}
}

static void lower_increase(struct tc_lowering *l, struct tc_variable *variable)
{
	u32 unchecked, done;

	if (!(tc_pairing_mode(l->program, l->insn) & TC_STOPS_AT_ZERO)) {
		increase(l, variable);
		return;
	}
	unchecked = tc_skip_without_gaps(l);
	done = tc_new_label(l->e);
	call_with_value(l, variable, tc_gauge_increase);
	tc_emit_jump(l->e, done);
	tc_bind_label(l->e, unchecked);
	increase(l, variable);
	tc_bind_label(l->e, done);
}

/* Replaces the word by R2, unless `keeps` holds between them. */
static void keep_extreme(struct tc_lowering *l, struct tc_address word, u8 keeps)
{
	u32 done = tc_new_label(l->e);

	tc_emit_load(l->e, BPF_DW, TC_R0, word);
	tc_emit_branch(l->e, keeps, TC_R0, TC_R2, done);
	tc_emit_store(l->e, BPF_DW, word, TC_R2);
	tc_bind_label(l->e, done);
}

static void sample_inline(struct tc_lowering *l, struct tc_variable *scalar)
{
	tc_emit_load(l->e, BPF_DW, TC_R0, IN_STAT(scalar, count));
	tc_emit_alu_immediate(l->e, BPF_ADD, TC_R0, 1);
	tc_emit_store(l->e, BPF_DW, IN_STAT(scalar, count), TC_R0);
	add_to(l, IN_STAT(scalar, sum), l->operands[0]);
	if (scalar->is_counter)
		return;
	if (TC_OPERAND_KIND(l->operands[0]) == TC_LONG_CONST)
		tc_load_operand(l, TC_R2, l->operands[0]);
	keep_extreme(l, IN_STAT(scalar, min), BPF_JSLE);
	keep_extreme(l, IN_STAT(scalar, max), BPF_JSGE);
}

static void lower_sample(struct tc_lowering *l, struct tc_variable *variable)
{
	if (is_keyed_by_word(variable))
		call_with_value_and_word(l, variable, tc_array_sample_by_word);
	else if (variable->key_count)
		call_with_value(l, variable, tc_array_sample);
	else if (variable->is_plain_stat && !may_be_lower(l, variable))
		sample_inline(l, variable);
	else
		call_with_value(l, variable, tc_scalar_sample);
}

/* Passes the operands as a pattern, and returns its wildcards. With none, it matches all. */
static u32 pass_pattern(struct tc_lowering *l, const struct tc_variable *array)
{
	if (!l->insn->operand_count)
		return (1U << array->key_count) - 1;
	return tc_pass_values(l, array->key_count);
}

static void lower_delete(struct tc_lowering *l, struct tc_variable *variable)
{
	if (variable->key_count) {
		tc_emit_constant(l->e, TC_R3, pass_pattern(l, variable));
		call_on(l, variable, tc_array_delete);
		tc_check_failure(l);
	} else if (variable->global->type == 'a') {
		call_on(l, variable, tc_scalar_reset);
	} else {
		set_scalar(l, variable, tc_empty_operand(l, variable->global->type));
	}
}

static void lower_print_histogram(struct tc_lowering *l, struct tc_variable *variable)
{
	bool to_string = l->insn->result != TC_NONE;

	tc_pass_values(l, variable->key_count);
	if (to_string)
		tc_load_result_buffer(l, TC_R3);
	else
		tc_emit_constant(l->e, TC_R3, 0);
	call_on(l, variable, tc_histogram_print);
	tc_check_failure(l);
	if (to_string)
		tc_keep_result_buffer(l);
}

static void lower_foreach_start(struct tc_lowering *l, struct tc_variable *array)
{
	u32 wild = pass_pattern(l, array);

	tc_load_operand(l, TC_R3, l->insn->result);
	tc_emit_constant(l->e, TC_R4, TC_FOREACH_PLAN(l->insn->mode, wild));
	if (l->insn->operand_count > array->key_count)
		tc_load_operand(l, TC_R5, l->operands[array->key_count]);
	else
		tc_emit_constant(l->e, TC_R5, S64_MAX);
	call_on(l, array, tc_foreach_start);
	tc_check_failure(l);
}

static void lower_foreach_step(struct tc_lowering *l, struct tc_variable *array)
{
	tc_load_operand(l, TC_R3, l->operands[0]);
	if (l->insn->op == TC_OP_FOREACH_NEXT) {
		call_on(l, array, tc_foreach_next);
		tc_check_failure(l);
		tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, tc_label_of(l, l->insn->target));
	} else {
		tc_emit_constant(l->e, TC_R4, l->insn->mode);
		call_on(l, array, tc_foreach_get);
		tc_check_failure(l);
		tc_store_result(l);
	}
}

void tc_lower_global_insn(struct tc_lowering *l)
{
	struct tc_variable *variable = &l->program->variables[l->insn->index];

	switch (l->insn->op) {
	case TC_OP_GET:
		lower_get(l, variable);
		break;
	case TC_OP_SET:
		if (variable->key_count)
			call_with_value(l, variable, tc_array_set);
		else
			set_scalar(l, variable, l->operands[0]);
		break;
	case TC_OP_INCREASE:
		lower_increase(l, variable);
		break;
	case TC_OP_SAMPLE:
		lower_sample(l, variable);
		break;
	case TC_OP_EXTRACT:
		tc_pass_values(l, variable->key_count);
		tc_emit_constant(l->e, TC_R3, l->insn->mode);
		call_on(l, variable, tc_extract);
		tc_check_failure(l);
		tc_store_result(l);
		break;
	case TC_OP_HAS:
		tc_emit_constant(l->e, TC_R3, pass_pattern(l, variable));
		call_on(l, variable, tc_array_has);
		if (tc_insn_scans(&l->program->image, l->insn))
			tc_check_failure(l);
		tc_store_result(l);
		break;
	case TC_OP_DELETE:
		lower_delete(l, variable);
		break;
	case TC_OP_BUCKET:
		call_with_value(l, variable, tc_histogram_bucket);
		break;
	case TC_OP_PRINT_HISTOGRAM:
		lower_print_histogram(l, variable);
		break;
	case TC_OP_FOREACH_START:
		lower_foreach_start(l, variable);
		break;
	default:
		lower_foreach_step(l, variable);
	}
}
