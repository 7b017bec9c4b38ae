// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/lower/cost.h"

#include "runtime/exec/run.h"
#include "runtime/image/builtins.h"
#include "runtime/stack/snapshot.h"

#define CHARGE_STRING_COST 20
/* Adding or removing an element, with a new slab and a new segment. */
#define ELEMENT_WORST 8000
#define PER_LANE_WORST 300
#define SNAPSHOT_WORST (TC_SNAPSHOT_WORD_COST * TC_SNAPSHOT_MAX_WORDS)

/* The fixed part, and then the other fields in order, as far as they are not 0. */
#define COST(...) ((struct tc_cost){ .fixed = __VA_ARGS__ })
#define SPENDS(cost)                                                 \
	{                                                            \
		.fixed = (cost), .per_byte = 4, .is_unbounded = true \
	}

/* Those that are not listed take about 60, and 10 for each byte. */
static const struct tc_cost builtin_costs[TC_BUILTIN_LIMIT] = {
	[TC_BUILTIN_pid] = { .fixed = 8 },
	[TC_BUILTIN_tid] = { .fixed = 8 },
	[TC_BUILTIN_target] = { .fixed = 8 },
	[TC_BUILTIN_execname] = { .fixed = 12 },
	[TC_BUILTIN_pid2task] = { .fixed = 150 },
	[TC_BUILTIN_realtime_ns] = { .fixed = 90 },
	[TC_BUILTIN_read_kernel] = { .fixed = 120 },
	[TC_BUILTIN_read_user] = { .fixed = 160 },
	[TC_BUILTIN_read_kernel_string] = { .fixed = 200, 12 },
	[TC_BUILTIN_read_user_string] = { .fixed = 240, 12 },
	[TC_BUILTIN_stack_print] = { .fixed = 300 },
	[TC_BUILTIN_kernel_stack_parse] = { .fixed = 300, 40 },
	[TC_BUILTIN_user_stack_parse] = { .fixed = 300, 40 },
	[TC_BUILTIN_stack_hex] = { .fixed = 300, 50 },
	[TC_BUILTIN_kernel_stack_text] = { .fixed = 2000, 60 },
	[TC_BUILTIN_user_stack_text] = { .fixed = 2000, 60 },
	[TC_BUILTIN_kernel_stack_source] = { .fixed = 2000, 60 },
	[TC_BUILTIN_user_stack_source] = { .fixed = 2000, 60 },
	[TC_BUILTIN_kernel_name] = { .fixed = 1000, 30 },
	[TC_BUILTIN_user_name] = { .fixed = 1000, 30 },
	[TC_BUILTIN_kernel_source] = { .fixed = 1000, 30 },
	[TC_BUILTIN_user_source] = { .fixed = 1000, 30 },
	[TC_BUILTIN_perf_count] = { .fixed = 600, 10 },
	[TC_BUILTIN_module_address] = { .fixed = 2000 },
	[TC_BUILTIN_file_bias] = { .fixed = 2000 },
	[TC_BUILTIN_exit] = { .fixed = 300 },
	[TC_BUILTIN_warn] = { .fixed = 200, 6 },
	[TC_BUILTIN_system] = { .fixed = 200, 6 },
	[TC_BUILTIN_strtol] = { .fixed = 60, 30 },
	[TC_BUILTIN_json_escape] = { .fixed = 100, 40 },
	[TC_BUILTIN_tokenize] = { .fixed = 200, 15 },
	[TC_BUILTIN_ctime] = { .fixed = 4000 },
	[TC_BUILTIN_speculate] = { .fixed = 200, 6, ELEMENT_WORST },
	[TC_BUILTIN_fp_add] = { .fixed = 200 },
	[TC_BUILTIN_fp_sub] = { .fixed = 200 },
	[TC_BUILTIN_fp_mul] = { .fixed = 200 },
	[TC_BUILTIN_fp_div] = { .fixed = 1000 },
	[TC_BUILTIN_fp_sqrt] = { .fixed = 1500 },
	[TC_BUILTIN_fp_rem] = { .fixed = 300, 0, 30000 },
	[TC_BUILTIN_strpos] = SPENDS(60),
	[TC_BUILTIN_str_replace] = SPENDS(100),
	[TC_BUILTIN_text_strn] = SPENDS(100),
	[TC_BUILTIN_matched] = SPENDS(200),
	[TC_BUILTIN_commit] = SPENDS(60),
	[TC_BUILTIN_discard] = SPENDS(60),
	[TC_BUILTIN_quote_kernel] = SPENDS(100),
	[TC_BUILTIN_quote_user] = SPENDS(100),
	[TC_BUILTIN_read_kernel_utf] = SPENDS(100),
	[TC_BUILTIN_read_user_utf] = SPENDS(100),
	[TC_BUILTIN_string_to_fp] = { .fixed = 1000, 20, 200000 },
	[TC_BUILTIN_fp_to_string] = { .fixed = 1000, 1, 600000 },
};

static struct tc_cost builtin_cost(const struct tc_program *program, u32 number)
{
	const struct tc_builtin_info *info = tc_builtin_info(number);
	struct tc_cost cost = builtin_costs[number];

	if (!cost.fixed)
		cost = COST(60, 10);
	if (info->result == 'k')
		cost.variable = tc_stack_cost(program->limits.max_backtrace) + SNAPSHOT_WORST;
	else if (number == TC_BUILTIN_stack_print)
		cost.variable = program->limits.max_backtrace * sizeof(struct tc_frame);
	return cost;
}

static struct tc_cost print_cost(const struct tc_program *program, const struct tc_insn *insn)
{
	const struct tc_printer *printer = &program->printers[insn->index];
	u32 stack_size = program->limits.max_backtrace * sizeof(struct tc_frame);
	u32 format_size = strnlen(printer->text, TC_MAX_ATOMIC_WORK);

	if (insn->result == TC_NONE && !printer->reads_memory)
		return COST(150 + 25 * insn->operand_count, 2,
			    printer->max_size ? 0 : insn->operand_count * stack_size);
	return COST(80 + 14 * format_size + 330 * insn->operand_count, 5,
		    .is_unbounded = printer->reads_memory);
}

static struct tc_cost global_cost(const struct tc_program *program, const struct tc_insn *insn)
{
	const struct tc_variable *variable = &program->variables[insn->index];
	u32 lookup = variable->key_count ? 50 + 15 * variable->key_count : 6;
	struct tc_cost cost = COST(lookup, variable->key_count ? 3 : 1);
	u32 on_lanes = variable->shard ? PER_LANE_WORST * program->lane_count : 0;

	/* After a gap, some look twice. */
	if (insn->mode && (insn->op == TC_OP_GET || insn->op == TC_OP_INCREASE)) {
		cost.fixed += lookup + 30;
		cost.per_byte *= 2;
	}
	switch (insn->op) {
	case TC_OP_GET:
		break;
	case TC_OP_HAS:
		cost.is_unbounded = tc_insn_scans(&program->image, insn);
		break;
	case TC_OP_DELETE:
		cost.is_unbounded = tc_insn_scans(&program->image, insn);
		cost.variable = on_lanes + (variable->key_count ? 16 : 0) * ELEMENT_WORST;
		break;
	case TC_OP_SAMPLE:
		cost.fixed += variable->is_plain_stat ? 20 : 80;
		fallthrough;
	case TC_OP_SET:
	case TC_OP_INCREASE:
		if (variable->key_count || variable->buckets)
			cost.variable = ELEMENT_WORST + (variable->wraps ? on_lanes : 0);
		break;
	case TC_OP_EXTRACT:
	case TC_OP_BUCKET:
		cost.fixed += 100;
		cost.variable = on_lanes;
		break;
	case TC_OP_FOREACH_NEXT:
	case TC_OP_FOREACH_GET:
		cost = COST(45, 1, on_lanes);
		break;
	default:
		cost.fixed += 200;
		cost.is_unbounded = true;
	}
	return cost;
}

static struct tc_cost op_cost(const struct tc_program *program, const struct tc_insn *insn)
{
	switch (insn->op) {
	case TC_OP_BUILTIN:
		return builtin_cost(program, insn->index);
	case TC_OP_PRINT:
		return print_cost(program, insn);
	case TC_OP_MATCH:
		return COST(150 + program->image.regexes[insn->index].step_count, 1,
			    .is_unbounded = true);
	case TC_OP_CONCAT:
		return COST(60, 3);
	case TC_OP_CALL:
		return COST(90 + 4 * insn->operand_count, 1);
	case TC_OP_CAUGHT:
		return COST(60, 5);
	case TC_OP_BINARY:
		return COST(insn->mode == TC_DIVIDE || insn->mode == TC_MODULO ? 20 : 5);
	case TC_OP_COMPARE:
	case TC_OP_JUMP_IF:
		return COST(6, 2);
	default:
		return tc_op_names_global(insn->op) ? global_cost(program, insn) : COST(5, 1);
	}
}

static bool is_string_slot(u32 operand)
{
	return TC_OPERAND_KIND(operand) == TC_STRING_SLOT;
}

struct tc_cost tc_insn_cost(const struct tc_program *program, const struct tc_insn *insn)
{
	const u32 *operands = tc_insn_operands(&program->image, insn);
	struct tc_cost cost = op_cost(program, insn);
	bool has_constant = false;

	for (u32 i = 0; i < insn->operand_count; i++) {
		if (TC_OPERAND_KIND(operands[i]) == TC_STRING_CONST) {
			cost.fixed +=
				20 + cost.per_byte *
					     program->string_sizes[TC_OPERAND_INDEX(operands[i])];
			has_constant = true;
		} else if (is_string_slot(operands[i])) {
			cost.fixed += 10 + CHARGE_STRING_COST;
		} else if (tc_operand_type(operands[i]) == 'k') {
			cost.fixed += 30;
			cost.variable += program->limits.max_backtrace * sizeof(struct tc_frame);
		}
	}
	/*
	 * A comparison ends with the shorter string, and a copy of a constant is as long as that.
	 */
	if (has_constant &&
	    (insn->op == TC_OP_COMPARE || insn->op == TC_OP_JUMP_IF || insn->op == TC_OP_MOVE))
		cost.per_byte = 0;
	else if (is_string_slot(insn->result))
		cost.fixed += 10 + CHARGE_STRING_COST;
	return cost;
}

u64 tc_insn_worst_extra(const struct tc_program *program, const struct tc_insn *insn,
			const struct tc_cost *cost)
{
	const u32 *operands = tc_insn_operands(&program->image, insn);
	u64 strings = is_string_slot(insn->result);

	for (u32 i = 0; i < insn->operand_count; i++)
		strings += is_string_slot(operands[i]);
	return cost->variable + strings * cost->per_byte * program->string_stride;
}
