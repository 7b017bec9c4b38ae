// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading and writing variables. A local is a slot, and a global takes an instruction. */
#include "runtime/image/builtins.h"
#include "translator/script/emit/emitter.h"
#include "translator/script/lower/lower.h"

/* A global's keys, and perhaps one more value after them. */
struct access {
	u32 operands[TC_MAX_KEYS + 1];
	u32 keys, count;
	u32 global;
	struct mark mark; /* from before them */
};

static bool is_local(const struct node *lvalue)
{
	return lvalue->variable->kind != VARIABLE_GLOBAL;
}

static struct access emit_access(struct emitter *e, struct node *lvalue, struct node *value)
{
	struct access access = { .keys = lvalue->count,
				 .count = lvalue->count + !!value,
				 .mark = e->mark };
	struct node *nodes[TC_MAX_KEYS + 1];

	for (u32 i = 0; i < access.count; i++)
		nodes[i] = i < access.keys ? lvalue->children[i] : value;
	emit_operands(e, nodes, access.count, access.operands);
	access.global = global_index(e, lvalue->variable);
	return access;
}

static void emit_on(struct emitter *e, const struct access *access, enum tc_op op, u32 result)
{
	emit_insn(e, TC_INSN(.op = op, .index = access->global, .result = result), access->operands,
		  op == TC_OP_GET ? access->keys : access->count);
}

static u32 emit_query(struct emitter *e, struct tc_insn insn, struct node *lvalue,
		      struct node *value, const struct node *node, u32 to)
{
	struct access access = emit_access(e, lvalue, value);

	insn.index = access.global;
	return emit_result(e, insn, access.operands, access.count, node, access.mark, to);
}

u32 emit_read(struct emitter *e, struct node *node, u32 to)
{
	if (is_local(node))
		return node->variable->operand;
	return emit_query(e, TC_INSN(.op = node->kind == NODE_HAS ? TC_OP_HAS : TC_OP_GET), node,
			  NULL, node, to);
}

static void emit_operator(struct emitter *e, enum token_kind op, u32 result, u32 left, u32 right)
{
	struct tc_insn insn = operator_insn(op);

	insn.result = result;
	emit_insn(e, insn, (u32[]){ left, right }, 2);
}

/* Adding takes one lookup. Returns the new value, unless that is wanted NOWHERE. */
static u32 emit_increase(struct emitter *e, struct node *node, u32 to)
{
	struct node *amount = node->children[1];

	if (node->op == TOKEN_MINUS && amount->kind == NODE_NUMBER) {
		amount = node_number(e->t, amount->at, (s64)(0 - (u64)amount->number));
	} else if (node->op == TOKEN_MINUS) {
		amount = node_binary(e->t, amount->at, TOKEN_MINUS,
				     node_number(e->t, amount->at, 0), amount);
		amount->assigns_local = node->children[1]->assigns_local;
	}

	struct access access = emit_access(e, node->children[0], amount);
	u32 sum = to == NOWHERE ? TC_NONE : new_temporary(e, TYPE_LONG);
	emit_on(e, &access, TC_OP_INCREASE, sum);
	return sum;
}

static bool only_reads(const struct node *node)
{
	switch (node->kind) {
	case NODE_BUILTIN:
		if (!(tc_builtin_info(node->number)->flags & TC_PURE))
			return false;
		fallthrough;
	case NODE_NUMBER:
	case NODE_STRING:
	case NODE_VARIABLE:
	case NODE_UNARY:
	case NODE_BINARY:
		for (u32 i = 0; i < node->count; i++)
			if (!only_reads(node->children[i]))
				return false;
		return true;
	default:
		return false;
	}
}

/* For nodes that only read. */
static bool is_same(const struct node *a, const struct node *b)
{
	if (a->kind != b->kind || a->op != b->op || a->number != b->number ||
	    a->count != b->count || (a->kind == NODE_VARIABLE && a->variable != b->variable) ||
	    (a->kind == NODE_STRING && strcmp(a->text, b->text) != 0))
		return false;
	for (u32 i = 0; i < a->count; i++)
		if (!is_same(a->children[i], b->children[i]))
			return false;
	return true;
}

/* `x = x + n` is emitted as `x += n`, which a handler can do beside a long report. */
static bool adds_to(const struct node *lvalue, const struct node *value)
{
	return value->kind == NODE_BINARY &&
	       (value->op == TOKEN_PLUS || value->op == TOKEN_MINUS) && only_reads(lvalue) &&
	       only_reads(value) && is_same(lvalue, value->children[0]);
}

u32 emit_assignment(struct emitter *e, struct node *node, u32 to)
{
	struct node *lvalue = node->children[0];

	if (is_local(lvalue))
		return emit_value(e, node->children[1], lvalue->variable->operand);

	struct node *sum = node->children[1];
	if (adds_to(lvalue, sum))
		return emit_increase(e, sum, to);

	struct access access = emit_access(e, lvalue, node->children[1]);
	emit_on(e, &access, TC_OP_SET, TC_NONE);
	return access.operands[access.keys];
}

static u32 emit_new_value(struct emitter *e, struct node *node, u32 to)
{
	struct node *lvalue = node->children[0];

	if (is_local(lvalue)) {
		u32 slot = lvalue->variable->operand;

		emit_operator(e, node->op, slot, slot, emit_value(e, node->children[1], ANYWHERE));
		return slot;
	}
	if (node->op == TOKEN_PLUS || node->op == TOKEN_MINUS)
		return emit_increase(e, node, to);

	struct access access = emit_access(e, lvalue, node->children[1]);
	u32 value = new_temporary(e, node->type);
	emit_on(e, &access, TC_OP_GET, value);
	emit_operator(e, node->op, value, value, access.operands[access.keys]);
	access.operands[access.keys] = value;
	emit_on(e, &access, TC_OP_SET, TC_NONE);
	return value;
}

u32 emit_update(struct emitter *e, struct node *node, u32 to)
{
	u32 value = emit_new_value(e, node, to);

	if (!node->number || to == NOWHERE)
		return value;

	/* `x++` gives the old value, which is one step back. */
	u32 old = new_temporary(e, TYPE_LONG);
	emit_operator(e, node->op == TOKEN_PLUS ? TOKEN_MINUS : TOKEN_PLUS, old, value,
		      tc_build_long(e->builder, 1));
	return old;
}

u32 emit_aggregate(struct emitter *e, struct node *node, u32 to)
{
	struct node *lvalue = node->children[0];

	if (node->kind == NODE_EXTRACT)
		return emit_query(e, TC_INSN(.op = TC_OP_EXTRACT, .mode = node->number), lvalue,
				  NULL, node, to);
	if (node->kind == NODE_BUCKET)
		return emit_query(e, TC_INSN(.op = TC_OP_BUCKET), lvalue, node->children[1], node,
				  to);
	if (node->kind == NODE_HISTOGRAM)
		return emit_query(e, TC_INSN(.op = TC_OP_PRINT_HISTOGRAM), lvalue, NULL, node, to);

	struct access access = emit_access(e, lvalue, node->children[1]);
	emit_on(e, &access, TC_OP_SAMPLE, TC_NONE);
	return access.operands[access.keys];
}

void emit_histogram_output(struct emitter *e, struct node *histogram)
{
	struct access access = emit_access(e, histogram->children[0], NULL);

	emit_on(e, &access, TC_OP_PRINT_HISTOGRAM, TC_NONE);
}

void emit_delete(struct emitter *e, struct node *node)
{
	struct node *lvalue = node->children[0];

	if (is_local(lvalue)) {
		emit_move(e, lvalue->variable->operand,
			  zero_operand(e, lvalue->variable->value.type));
		return;
	}

	struct access access = emit_access(e, lvalue, NULL);
	emit_on(e, &access, TC_OP_DELETE, TC_NONE);
}

void emit_store(struct emitter *e, struct node *lvalue, struct tc_insn insn, const u32 *operands,
		u32 count, enum value_type type)
{
	struct mark mark = e->mark;

	if (is_local(lvalue) && type_letter(type) == type_letter(lvalue->type)) {
		insn.result = lvalue->variable->operand;
		emit_insn(e, insn, operands, count);
		return;
	}

	struct variable held = { .kind = VARIABLE_LET, .value.type = type };
	insn.result = held.operand = new_temporary(e, type);
	emit_insn(e, insn, operands, count);

	struct node *value =
		convert_string(e->t, node_variable(e->t, lvalue->at, &held, 0), lvalue->type);
	emit_value(e, node_assign(e->t, lvalue, value), NOWHERE);
	e->mark = mark;
}
