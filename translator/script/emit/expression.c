// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Expressions into bytecode. The slot that a value is wanted in may be a variable that the
 * expression reads, so it is written by the last instruction on each path and by no other.
 */
#include "translator/regex/regex.h"
#include "translator/script/emit/emitter.h"

/* The enum tc_binary or tc_comparison of a binary operator. */
static const u8 modes[TOKEN_KIND_COUNT] = {
	[TOKEN_PLUS] = TC_ADD,
	[TOKEN_MINUS] = TC_SUBTRACT,
	[TOKEN_STAR] = TC_MULTIPLY,
	[TOKEN_SLASH] = TC_DIVIDE,
	[TOKEN_PERCENT] = TC_MODULO,
	[TOKEN_AMPERSAND] = TC_AND,
	[TOKEN_BAR] = TC_OR,
	[TOKEN_CARET] = TC_XOR,
	[TOKEN_SHIFT_LEFT] = TC_SHIFT_LEFT,
	[TOKEN_SHIFT_RIGHT] = TC_SHIFT_RIGHT,
	[TOKEN_SHIFT_RIGHT_UNSIGNED] = TC_SHIFT_RIGHT_UNSIGNED,
	[TOKEN_EQUAL] = TC_EQ,
	[TOKEN_NOT_EQUAL] = TC_NE,
	[TOKEN_LESS] = TC_LT,
	[TOKEN_GREATER_EQUAL] = TC_GE,
	[TOKEN_GREATER] = TC_GT,
	[TOKEN_LESS_EQUAL] = TC_LE,
};

struct tc_insn operator_insn(enum token_kind op)
{
	if (op == TOKEN_DOT)
		return TC_INSN(.op = TC_OP_CONCAT);
	return TC_INSN(.op = token_is_comparison(op) ? TC_OP_COMPARE : TC_OP_BINARY,
		       .mode = modes[op]);
}

/* As emit_value(ANYWHERE), but never a variable's own slot if what follows might change that. */
static u32 emit_steady(struct emitter *e, struct node *node, bool may_change)
{
	bool needs_copy = may_change && node->kind != NODE_NUMBER && node->kind != NODE_STRING &&
			  node->kind != NODE_WILDCARD;

	return emit_value(e, node, needs_copy ? new_temporary(e, node->type) : ANYWHERE);
}

void emit_operands(struct emitter *e, struct node *const *nodes, u32 count, u32 *ret)
{
	u32 last_assigning = 0;

	for (u32 i = 0; i < count; i++) {
		if (nodes[i]->assigns_local)
			last_assigning = i;
	}
	for (u32 i = 0; i < count; i++)
		ret[i] = emit_steady(e, nodes[i], i < last_assigning);
}

u32 emit_result(struct emitter *e, struct tc_insn insn, const u32 *operands, u32 count,
		const struct node *node, struct mark mark, u32 to)
{
	e->mark = mark;
	insn.result = to == ANYWHERE || to == NOWHERE ? new_temporary(e, node->type) : to;
	emit_insn(e, insn, operands, count);
	return insn.result;
}

static u32 emit_operation(struct emitter *e, struct tc_insn insn, struct node *node, u32 to)
{
	struct mark mark = e->mark;
	u32 operands[2];

	emit_operands(e, node->children, node->count, operands);
	return emit_result(e, insn, operands, node->count, node, mark, to);
}

static u32 emit_unary(struct emitter *e, struct node *node, u32 to)
{
	enum tc_unary mode = node->op == TOKEN_MINUS ? TC_NEGATE :
			     node->op == TOKEN_TILDE ? TC_COMPLEMENT :
						       TC_NOT;

	if (node->op == TOKEN_PLUS)
		return emit_value(e, node->children[0], to);
	return emit_operation(e, TC_INSN(.op = TC_OP_UNARY, .mode = mode), node, to);
}

static u32 regex_index(struct emitter *e, const struct node *match)
{
	u32 *index = table_get_name(&e->regexes, match->text);
	struct error error;

	if (index)
		return *index;

	int compiled = regex_compile(e->builder, match->text, &error);
	if (compiled < 0)
		report_error(e->t, match->at, "%s", error.message);
	index = T_NEW(e->t, u32);
	*index = compiled;
	table_put_name(&e->regexes, match->text, index);
	return *index;
}

static void emit_logical_branch(struct emitter *e, struct node *node, bool truth, u32 label)
{
	bool decisive = node->op == TOKEN_OR_ELSE;
	u32 past = truth == decisive ? label : tc_build_label(e->builder);

	emit_branch(e, node->children[0], decisive, past);
	emit_branch(e, node->children[1], truth, label);
	if (past != label)
		tc_build_place(e->builder, past);
}

void emit_branch(struct emitter *e, struct node *condition, bool truth, u32 label)
{
	struct mark mark = e->mark;
	enum tc_comparison comparison = TC_NE;
	u32 operands[2];

	if (condition->kind == NODE_LOGICAL)
		return emit_logical_branch(e, condition, truth, label);
	if (condition->kind == NODE_UNARY && condition->op == TOKEN_BANG)
		return emit_branch(e, condition->children[0], !truth, label);
	if (condition->kind == NODE_NUMBER) {
		if ((condition->number != 0) == truth)
			emit_jump(e, label);
		return;
	}

	if (condition->kind == NODE_BINARY && token_is_comparison(condition->op)) {
		comparison = modes[condition->op];
		emit_operands(e, condition->children, 2, operands);
	} else {
		operands[0] = emit_value(e, condition, ANYWHERE);
		operands[1] = zero_operand(e, TYPE_LONG);
	}
	emit_insn(e, TC_INSN(.op = TC_OP_JUMP_IF, .mode = comparison ^ !truth, .target = label),
		  operands, 2);
	e->mark = mark;
}

/* `?:`, `&&`, `||` and fallbacks: one of two values, by two paths. */
static u32 emit_either(struct emitter *e, struct node *node, u32 to)
{
	u32 second = tc_build_label(e->builder), done = tc_build_label(e->builder);
	u32 on_error = e->exits.on_error;
	bool is_logical = node->kind == NODE_LOGICAL;

	if (to == ANYWHERE)
		to = new_temporary(e, node->type);

	struct mark mark = e->mark;
	if (node->kind == NODE_FALLBACK)
		e->exits.on_error = second;
	else
		emit_branch(e, is_logical ? node : node->children[0], false, second);
	if (is_logical)
		emit_move(e, to, tc_build_long(e->builder, 1));
	else
		emit_value(e, node->children[node->count - 2], to);
	e->exits.on_error = on_error;
	e->mark = mark;
	emit_jump(e, done);

	tc_build_place(e->builder, second);
	if (is_logical)
		emit_move(e, to, zero_operand(e, TYPE_LONG));
	else
		emit_value(e, node->children[node->count - 1], to);
	e->mark = mark;
	tc_build_place(e->builder, done);
	return to;
}

static u32 emit_any(struct emitter *e, struct node *node, u32 to)
{
	switch (node->kind) {
	case NODE_NUMBER:
		return tc_build_long(e->builder, node->number);
	case NODE_STRING:
		return type_is_stack(node->type) ? zero_operand(e, node->type) :
						   tc_build_string(e->builder, node->text);
	case NODE_WILDCARD:
		return TC_ANY;
	case NODE_VARIABLE:
	case NODE_HAS:
		return emit_read(e, node, to);
	case NODE_ASSIGN:
		return emit_assignment(e, node, to);
	case NODE_UPDATE:
		return emit_update(e, node, to);
	case NODE_SAMPLE:
	case NODE_EXTRACT:
	case NODE_BUCKET:
	case NODE_HISTOGRAM:
		return emit_aggregate(e, node, to);
	case NODE_INVOKE:
		return emit_call(e, node, to);
	case NODE_BUILTIN:
		return emit_builtin(e, node, to);
	case NODE_PRINT:
		return emit_print(e, node, to);
	case NODE_UNARY:
		return emit_unary(e, node, to);
	case NODE_BINARY:
		return emit_operation(e, operator_insn(node->op), node, to);
	case NODE_MATCH:
		return emit_operation(e, TC_INSN(.op = TC_OP_MATCH, .index = regex_index(e, node)),
				      node, to);
	case NODE_LOGICAL:
	case NODE_TERNARY:
	case NODE_FALLBACK:
		return emit_either(e, node, to);
	case NODE_LET:
		node->variable->operand =
			emit_steady(e, node->children[0], node->children[1]->assigns_local);
		return emit_value(e, node->children[1], to);
	case NODE_SEQUENCE:
		emit_statement(e, node->children[0]);
		return emit_value(e, node->children[1], to);
	default:
		emit_statement(e, node);
		return to;
	}
}

u32 emit_value(struct emitter *e, struct node *node, u32 to)
{
	const struct location *outer = set_error_location(e, node);
	u32 operand = emit_move(e, to, emit_any(e, node, to));

	e->error_location = outer;
	return operand;
}
