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

static bool is_local(const struct node *place)
{
	return place->variable->kind != VARIABLE_GLOBAL;
}

static struct access emit_access(struct emitter *e, struct node *place, struct node *value)
{
	struct access access = { .keys = place->count,
				 .count = place->count + !!value,
				 .mark = e->mark };
	struct node *nodes[TC_MAX_KEYS + 1];

	for (u32 i = 0; i < access.count; i++)
		nodes[i] = i < access.keys ? place->kids[i] : value;
	emit_operands(e, nodes, access.count, access.operands);
	access.global = global_index(e, place->variable);
	return access;
}

static void emit_on(struct emitter *e, const struct access *access, enum tc_op op, u32 result)
{
	emit_insn(e, TC_INSN(.op = op, .index = access->global, .result = result), access->operands,
		  op == TC_OP_GET ? access->keys : access->count);
}

static u32 emit_query(struct emitter *e, struct tc_insn insn, struct node *place,
		      struct node *value, const struct node *node, u32 to)
{
	struct access access = emit_access(e, place, value);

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
	struct node *amount = node->kids[1];

	if (node->op == TOKEN_MINUS && amount->kind == NODE_NUMBER) {
		amount = node_number(e->t, amount->at, (s64)(0 - (u64)amount->number));
	} else if (node->op == TOKEN_MINUS) {
		amount = node_binary(e->t, amount->at, TOKEN_MINUS,
				     node_number(e->t, amount->at, 0), amount);
		amount->assigns_local = node->kids[1]->assigns_local;
	}

	struct access access = emit_access(e, node->kids[0], amount);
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
			if (!only_reads(node->kids[i]))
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
		if (!is_same(a->kids[i], b->kids[i]))
			return false;
	return true;
}

/* `x = x + n` is emitted as `x += n`, which a handler can do beside a long report. */
static bool adds_to(const struct node *place, const struct node *value)
{
	return value->kind == NODE_BINARY &&
	       (value->op == TOKEN_PLUS || value->op == TOKEN_MINUS) && only_reads(place) &&
	       only_reads(value) && is_same(place, value->kids[0]);
}

u32 emit_assignment(struct emitter *e, struct node *node, u32 to)
{
	struct node *place = node->kids[0];

	if (is_local(place))
		return emit_value(e, node->kids[1], place->variable->operand);

	struct node *sum = node->kids[1];
	if (adds_to(place, sum))
		return emit_increase(e, sum, to);

	struct access access = emit_access(e, place, node->kids[1]);
	emit_on(e, &access, TC_OP_SET, TC_NONE);
	return access.operands[access.keys];
}

static u32 emit_new_value(struct emitter *e, struct node *node, u32 to)
{
	struct node *place = node->kids[0];

	if (is_local(place)) {
		u32 slot = place->variable->operand;

		emit_operator(e, node->op, slot, slot, emit_value(e, node->kids[1], ANYWHERE));
		return slot;
	}
	if (node->op == TOKEN_PLUS || node->op == TOKEN_MINUS)
		return emit_increase(e, node, to);

	struct access access = emit_access(e, place, node->kids[1]);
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
	struct node *place = node->kids[0];

	if (node->kind == NODE_EXTRACT)
		return emit_query(e, TC_INSN(.op = TC_OP_EXTRACT, .mode = node->number), place,
				  NULL, node, to);
	if (node->kind == NODE_BUCKET)
		return emit_query(e, TC_INSN(.op = TC_OP_BUCKET), place, node->kids[1], node, to);
	if (node->kind == NODE_HISTOGRAM)
		return emit_query(e, TC_INSN(.op = TC_OP_PRINT_HISTOGRAM), place, NULL, node, to);

	struct access access = emit_access(e, place, node->kids[1]);
	emit_on(e, &access, TC_OP_SAMPLE, TC_NONE);
	return access.operands[access.keys];
}

void emit_histogram_output(struct emitter *e, struct node *histogram)
{
	struct access access = emit_access(e, histogram->kids[0], NULL);

	emit_on(e, &access, TC_OP_PRINT_HISTOGRAM, TC_NONE);
}

void emit_delete(struct emitter *e, struct node *node)
{
	struct node *place = node->kids[0];

	if (is_local(place)) {
		emit_move(e, place->variable->operand,
			  zero_operand(e, place->variable->value.type));
		return;
	}

	struct access access = emit_access(e, place, NULL);
	emit_on(e, &access, TC_OP_DELETE, TC_NONE);
}

void emit_store(struct emitter *e, struct node *place, struct tc_insn insn, const u32 *operands,
		u32 count, enum value_type type)
{
	struct mark mark = e->mark;

	if (is_local(place) && type_letter(type) == type_letter(place->type)) {
		insn.result = place->variable->operand;
		emit_insn(e, insn, operands, count);
		return;
	}

	struct variable held = { .kind = VARIABLE_LET, .value.type = type };
	insn.result = held.operand = new_temporary(e, type);
	emit_insn(e, insn, operands, count);

	struct node *value =
		convert_string(e->t, node_variable(e->t, place->at, &held, 0), place->type);
	emit_value(e, node_assign(e->t, place, value), NOWHERE);
	e->mark = mark;
}
