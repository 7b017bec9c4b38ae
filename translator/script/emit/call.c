// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls of functions, built-ins and the print family. A small function is inlined by writing its
 * body in place, with its parameters standing for the arguments' operands.
 */
#include "base/cleanup.h"
#include "runtime/image/builtins.h"
#include "runtime/image/format.h"
#include "translator/script/emit/emitter.h"

enum { LARGEST_INLINED = 40 };

static bool is_inlined(const struct translation *t, const struct routine *routine)
{
	return !t->request->unoptimized && !routine->is_recursive &&
	       routine->size <= LARGEST_INLINED;
}

/* Returns the node's size. */
static u32 prepare(struct translation *t, struct node *node)
{
	u32 size = 1;

	if (!node)
		return 0;
	node->assigns_local = (node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE) &&
			      node->children[0]->variable->kind != VARIABLE_GLOBAL;
	for (u32 i = 0; i < node->count; i++) {
		size += prepare(t, node->children[i]);
		node->assigns_local |= node->children[i] && node->children[i]->assigns_local;
	}
	if (node->kind == NODE_INVOKE && is_inlined(t, node->routine))
		size += node->routine->size;
	return size;
}

void prepare_routine(struct translation *t, struct routine *routine)
{
	routine->size = prepare(t, routine->body);
}

void allocate_locals(struct emitter *e, const struct routine *routine, bool clear)
{
	VEC_FOR_EACH(item, &routine->locals) {
		struct variable *local = *item;

		if (!local->is_present)
			continue;
		local->operand = new_temporary(e, local->value.type);
		if (clear)
			emit_move(e, local->operand, zero_operand(e, local->value.type));
	}
}

void emit_return(struct emitter *e, struct node *node)
{
	struct node *value = node->children[0];

	if (e->exits.on_return == TC_NONE) {
		u32 operand = value ? emit_value(e, value, ANYWHERE) : TC_NONE;

		emit_insn(e, TC_INSN(.op = TC_OP_RETURN), &operand, !!value);
		return;
	}
	if (value)
		emit_value(e, value, e->exits.result);
	else
		emit_move(e, e->exits.result, e->exits.no_result);
	emit_jump(e, e->exits.on_return);
}

/* Its last statement needs no jump to leave it. */
static void emit_inlined_body(struct emitter *e, struct node *body)
{
	while (body && body->kind == NODE_BLOCK && body->count) {
		for (u32 i = 0; i + 1 < body->count; i++)
			emit_statement(e, body->children[i]);
		body = body->children[body->count - 1];
	}
	if (body && body->kind == NODE_RETURN && body->children[0]) {
		emit_value(e, body->children[0], e->exits.result);
		return;
	}
	emit_statement(e, body);
	emit_move(e, e->exits.result, e->exits.no_result);
}

static void bind_parameters(struct emitter *e, struct node *call)
{
	u32 arguments[TC_MAX_OPERANDS];

	emit_operands(e, call->children, call->count, arguments);
	for (u32 i = 0; i < call->count; i++) {
		struct variable *parameter = call->routine->parameters.items[i];
		u32 own =
			parameter->written_at ? new_temporary(e, parameter->value.type) : ANYWHERE;

		parameter->operand = emit_move(e, own, arguments[i]);
	}
}

static u32 emit_inlined(struct emitter *e, struct node *call, u32 to)
{
	const struct routine *routine = call->routine;
	struct exits outer = e->exits;

	if (to == ANYWHERE)
		to = new_temporary(e, call->type);

	struct mark mark = e->mark;
	bind_parameters(e, call);
	allocate_locals(e, routine, true);
	e->exits.on_return = tc_build_label(e->builder);
	e->exits.result = to;
	e->exits.no_result = zero_operand(e, call->type);
	emit_inlined_body(e, routine->body);
	tc_build_place(e->builder, e->exits.on_return);
	e->exits = outer;
	e->mark = mark;
	return to;
}

/* What gives no result counts as 0 or "". */
static u32 emit_with_arguments(struct emitter *e, struct tc_insn insn, struct node *node,
			       bool has_result, u32 to)
{
	struct mark mark = e->mark;
	u32 arguments[TC_MAX_OPERANDS];

	emit_operands(e, node->children, node->count, arguments);
	if (has_result)
		return emit_result(e, insn, arguments, node->count, node, mark, to);
	emit_insn(e, insn, arguments, node->count);
	e->mark = mark;
	return zero_operand(e, node->type);
}

u32 emit_call(struct emitter *e, struct node *node, u32 to)
{
	struct routine *routine = node->routine;

	if (is_inlined(e->t, routine))
		return emit_inlined(e, node, to);
	return emit_with_arguments(e,
				   TC_INSN(.op = TC_OP_CALL, .index = function_number(e, routine)),
				   node, routine->returns_value && to != NOWHERE, to);
}

u32 emit_builtin(struct emitter *e, struct node *node, u32 to)
{
	return emit_with_arguments(e, TC_INSN(.op = TC_OP_BUILTIN, .index = node->number), node,
				   tc_builtin_info(node->number)->result != 'v', to);
}

static void add_literally(struct buffer *format, const char *text)
{
	for (; *text; text++)
		buffer_add(format, *text == '%' ? "%%" : text, *text == '%' ? 2 : 1);
}

static u32 format_index(struct emitter *e, const struct node *node)
{
	AUTO(buffer_release) struct buffer made = {};
	const struct print *print = node->print;
	char types[TC_MAX_OPERANDS + 1] = "";

	for (u32 i = 0; i < node->count; i++) {
		enum value_type type = node->children[i]->type;

		types[i] = type_letter(type);
		if (type_is_stack(type))
			types[i] = type == TYPE_STACK ? TC_ARGUMENT_HEX_STACK :
							TC_ARGUMENT_SIMPLE_STACK;
		if (print->format)
			continue;
		add_literally(&made, i ? print->delimiter : "");
		buffer_add_text(&made, type == TYPE_LONG ? "%d" : "%s");
	}
	add_literally(&made, print->ending ?: "");
	return tc_build_format(e->builder, print->format ?: buffer_text(&made), types);
}

u32 emit_print(struct emitter *e, struct node *node, u32 to)
{
	const struct print *print = node->print;

	/* Straight to the output, where it is not cut to the length of a string. */
	if (!print->to_string && !print->format && node->count == 1 &&
	    node->children[0]->kind == NODE_HISTOGRAM) {
		emit_histogram_output(e, node->children[0]);
		return zero_operand(e, TYPE_LONG);
	}
	return emit_with_arguments(e, TC_INSN(.op = TC_OP_PRINT, .index = format_index(e, node)),
				   node, print->to_string, to);
}
