// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/emit/emitter.h"

static void emit_if(struct emitter *e, struct node *node)
{
	struct node *then = node->children[1], *otherwise = node->children[2];
	u32 past_first = tc_build_label(e->builder);

	emit_branch(e, node->children[0], !then, past_first);
	emit_statement(e, then ?: otherwise);
	if (!then || !otherwise) {
		tc_build_place(e->builder, past_first);
		return;
	}

	u32 done = tc_build_label(e->builder);
	emit_jump(e, done);
	tc_build_place(e->builder, past_first);
	emit_statement(e, otherwise);
	tc_build_place(e->builder, done);
}

/* The only jump back is the last, so that each round costs one action. */
static void emit_rounds(struct emitter *e, struct node *body, struct node *step, u32 top, u32 done)
{
	struct exits outer = e->exits;

	e->exits.on_break = done;
	e->exits.on_continue = tc_build_label(e->builder);
	emit_statement(e, body);
	tc_build_place(e->builder, e->exits.on_continue);
	e->exits = outer;
	emit_statement(e, step);
	emit_jump(e, top);
	tc_build_place(e->builder, done);
}

static void emit_loop(struct emitter *e, struct node *node)
{
	u32 top = tc_build_label(e->builder), done = tc_build_label(e->builder);

	tc_build_place(e->builder, top);
	if (node->children[0])
		emit_branch(e, node->children[0], false, done);
	emit_rounds(e, node->children[1], node->children[2], top, done);
}

static void emit_foreach_start(struct emitter *e, struct node *loop, u32 index, u32 iterator)
{
	const struct node *source = loop->children[FOREACH_SOURCE];
	const struct variable *array = source->variable;
	struct node any = { .kind = NODE_WILDCARD, .at = loop->at }, *nodes[TC_MAX_KEYS + 1];
	u32 operands[TC_MAX_KEYS + 1], count = 0, order = loop->number;
	struct mark mark = e->mark;

	for (; count < array->key_count; count++)
		nodes[count] = source->count ? source->children[count] : &any;
	if (loop->children[FOREACH_LIMIT])
		nodes[count++] = loop->children[FOREACH_LIMIT];
	if (array->aggregate_at && (order & ~TC_DESCENDING) == TC_COLUMN_VALUE)
		order = (order & TC_DESCENDING) | TC_COLUMN_EXTRACT(TC_EXTRACT_COUNT);
	emit_operands(e, nodes, count, operands);
	emit_insn(e,
		  TC_INSN(.op = TC_OP_FOREACH_START, .mode = order, .index = index,
			  .result = iterator),
		  operands, count);
	e->mark = mark;
}

static void emit_foreach(struct emitter *e, struct node *loop)
{
	struct variable *array = loop->children[FOREACH_SOURCE]->variable;
	u32 top = tc_build_label(e->builder), done = tc_build_label(e->builder);
	u32 index = global_index(e, array), iterator = new_slot(e, TC_ITERATOR);

	emit_foreach_start(e, loop, index, iterator);
	tc_build_place(e->builder, top);
	emit_insn(e, TC_INSN(.op = TC_OP_FOREACH_NEXT, .index = index, .target = done), &iterator,
		  1);
	for (u32 i = FOREACH_VALUE; i < loop->count; i++) {
		bool is_value = i == FOREACH_VALUE;
		u32 column = is_value ? TC_COLUMN_VALUE : TC_COLUMN_KEY(i - FOREACH_KEYS);

		if (loop->children[i])
			emit_store(e, loop->children[i],
				   TC_INSN(.op = TC_OP_FOREACH_GET, .mode = column, .index = index),
				   &iterator, 1,
				   is_value ? array->value.type :
					      array->keys[i - FOREACH_KEYS].type);
	}
	emit_rounds(e, loop->children[FOREACH_BODY], NULL, top, done);
}

static void emit_try(struct emitter *e, struct node *node)
{
	u32 caught = tc_build_label(e->builder), done = tc_build_label(e->builder);
	u32 outer = e->exits.on_error;

	e->exits.on_error = caught;
	emit_statement(e, node->children[0]);
	e->exits.on_error = outer;
	emit_jump(e, done);
	tc_build_place(e->builder, caught);
	if (node->children[2])
		emit_store(e, node->children[2], TC_INSN(.op = TC_OP_CAUGHT), NULL, 0, TYPE_STRING);
	emit_statement(e, node->children[1]);
	tc_build_place(e->builder, done);
}

static void emit_any_statement(struct emitter *e, struct node *node)
{
	switch (node->kind) {
	case NODE_BLOCK:
		for (u32 i = 0; i < node->count; i++)
			emit_statement(e, node->children[i]);
		return;
	case NODE_IF:
		return emit_if(e, node);
	case NODE_LOOP:
		return emit_loop(e, node);
	case NODE_FOREACH:
		return emit_foreach(e, node);
	case NODE_BREAK:
		return emit_jump(e, e->exits.on_break);
	case NODE_CONTINUE:
		return emit_jump(e, e->exits.on_continue);
	case NODE_NEXT:
		return emit_insn(e, TC_INSN(.op = TC_OP_RETURN), NULL, 0);
	case NODE_RETURN:
		return emit_return(e, node);
	case NODE_TRY:
		return emit_try(e, node);
	case NODE_DELETE:
		return emit_delete(e, node);
	default:
		emit_value(e, node, NOWHERE);
	}
}

void emit_statement(struct emitter *e, struct node *node)
{
	if (!node)
		return;

	const struct location *outer = set_error_location(e, node);
	struct mark mark = e->mark;

	emit_any_statement(e, node);
	e->mark = mark;
	e->error_location = outer;
}
