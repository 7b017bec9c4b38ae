// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * To a script, a backtrace is a string. Where all that can reach a variable, a key, a parameter or
 * a result is one kind of backtrace or "", it holds a stack value instead, which is small, keeps
 * its depth, and can be named later. Text is made only where something looks inside.
 *
 * A string cell's type rises from TYPE_EMPTY_STRING, through one of the stack types, to TYPE_STRING
 * as values flow into it. Then each expression gets the type that follows, and conversions.
 */
#include "runtime/image/builtins.h"
#include "runtime/image/format.h"
#include "translator/script/analysis/analysis.h"
#include "translator/script/lower/lower.h"
#include "translator/script/lower/stack_flow.h"

struct analysis {
	struct translation *t;
	struct routine *routine;
	VEC(struct type_cell *) worklist; /* on the heap */
};

static enum value_type join(enum value_type a, enum value_type b)
{
	if (a == b || b == TYPE_EMPTY_STRING)
		return a;
	return a == TYPE_EMPTY_STRING ? b : TYPE_STRING;
}

static void raise_to(struct analysis *a, struct type_cell *cell, enum value_type type)
{
	type = join(cell->type, type);
	if (type != cell->type) {
		cell->type = type;
		VEC_PUSH(&a->worklist, cell);
	}
}

static bool is_style(const struct node *node, enum tc_stack_style style)
{
	return node->kind == NODE_NUMBER && node->number == style;
}

/* For a string that no cell holds. */
static enum value_type type_of_source(const struct node *node)
{
	if (node->kind == NODE_STRING)
		return *node->text ? TYPE_STRING : TYPE_EMPTY_STRING;
	if (node->kind == NODE_INVOKE)
		return TYPE_EMPTY_STRING;
	if (node->kind != NODE_BUILTIN)
		return TYPE_STRING;
	if (node->number == TC_BUILTIN_kernel_stack_text &&
	    is_style(node->children[1], TC_STYLE_SIMPLE))
		return TYPE_KERNEL_NAMES;
	if (node->number == TC_BUILTIN_user_stack_text &&
	    is_style(node->children[1], TC_STYLE_SIMPLE))
		return TYPE_USER_NAMES;
	return tc_builtin_info(node->number)->result == 'k' ? TYPE_STACK : TYPE_STRING;
}

static void link_cells(struct analysis *a, struct type_cell *from, struct type_cell *to)
{
	if (to->type == TYPE_LONG)
		return;
	T_PUSH(a->t, &from->feeds, to);
	raise_to(a, to, from->type);
}

static void flow(struct analysis *a, struct node *value, struct type_cell *to)
{
	if (to->type == TYPE_LONG || value->kind == NODE_WILDCARD)
		return;
	for (u32 i = value->count - flow_passes_on(value); i < value->count; i++)
		flow(a, value->children[i], to);
	if (flow_source(value))
		link_cells(a, flow_source(value), to);
	else if (!flow_passes_on(value))
		raise_to(a, to, type_of_source(value));
}

static void collect_flows(struct node *node, void *arg)
{
	struct analysis *a = arg;

	for (u32 i = 0; i < node->count; i++) {
		if (node->children[i] && flow_destination(a->routine, node, i))
			flow(a, node->children[i], flow_destination(a->routine, node, i));
	}
	if (node->kind == NODE_UPDATE && node->op == TOKEN_DOT)
		raise_to(a, &node->children[0]->variable->value, TYPE_STRING);
	if (node->kind == NODE_TRY && node->children[2])
		raise_to(a, &node->children[2]->variable->value, TYPE_STRING);
	for (u32 i = FOREACH_VALUE; node->kind == NODE_FOREACH && i < node->count; i++) {
		struct variable *array = node->children[FOREACH_SOURCE]->variable;

		if (node->children[i])
			link_cells(a,
				   i == FOREACH_VALUE ? &array->value :
							&array->keys[i - FOREACH_KEYS],
				   &node->children[i]->variable->value);
	}
}

static struct node *as_text(struct translation *t, struct node *node)
{
	if (node->type == TYPE_STACK)
		return node_builtin(t, node->at, TC_BUILTIN_stack_hex, node, NULL);
	return node_builtin(t, node->at,
			    node->type == TYPE_USER_NAMES ? TC_BUILTIN_user_stack_text :
							    TC_BUILTIN_kernel_stack_text,
			    node, node_number(t, node->at, TC_STYLE_SIMPLE));
}

struct node *convert_string(struct translation *t, struct node *node, enum value_type wanted)
{
	if (node->type == wanted || node->type <= TYPE_LONG)
		return node;
	if (type_is_stack(node->type))
		node = as_text(t, node);
	if (!type_is_stack(wanted))
		return node;
	if (node->type == TYPE_EMPTY_STRING)
		return node_sequence(t, node->kind == NODE_STRING ? NULL : node,
				     node_zero(t, node->at, wanted));
	node = node_builtin(t, node->at, TC_BUILTIN_kernel_stack_parse, node, NULL);
	node->type = wanted;
	return node;
}

static struct node *settle_builtin(struct translation *t, struct node *node)
{
	const struct tc_builtin_info *info = tc_builtin_info(node->number);
	bool parses = node->number == TC_BUILTIN_kernel_stack_parse ||
		      node->number == TC_BUILTIN_user_stack_parse;

	if (parses && node->children[0]->type == TYPE_STACK)
		return node->children[0];
	for (u32 i = 0; i < node->count; i++)
		node->children[i] = convert_string(
			t, node->children[i], info->arguments[i] == 'k' ? TYPE_STACK : TYPE_STRING);
	if (node->number == TC_BUILTIN_stack_print)
		t->program->prints_lines |= node->children[1]->kind != NODE_NUMBER ||
					    is_style(node->children[1], TC_STYLE_FILELINE);
	if (node->type == TYPE_LONG)
		return node;

	enum value_type type = type_of_source(node);
	if (type == TYPE_KERNEL_NAMES || type == TYPE_USER_NAMES)
		node = node->children[0];
	node->type = type;
	return node;
}

/* A stack with no frames is "" too, but carries the reason and so is not the empty stack. */
static bool settle_equality(struct translation *t, struct node *node)
{
	struct node **children = node->children;

	if ((node->op != TOKEN_EQUAL && node->op != TOKEN_NOT_EQUAL) ||
	    !type_is_stack(join(children[0]->type, children[1]->type)))
		return false;
	if (children[0]->type == children[1]->type)
		return true;
	for (u32 i = 0; i < 2; i++) {
		struct node *zero = node_number(t, node->at, 0);

		if (type_is_stack(children[i]->type))
			children[i] = node_builtin(t, node->at, TC_BUILTIN_stack_address,
						   children[i], zero);
		else
			children[i] = node_sequence(t, children[i], zero);
	}
	return true;
}

/* The reader of a record can name a stack, but a handler that builds a string has to do it. */
static bool prints_record(const struct node *node)
{
	return !node->print->to_string && !tc_format_reads_memory(node->print->format ?: "");
}

static struct node *settle(struct analysis *a, struct node *node)
{
	struct translation *t = a->t;

	if (!node)
		return NULL;
	for (u32 i = 0; i < node->count; i++)
		node->children[i] = settle(a, node->children[i]);
	if (node->kind == NODE_BUILTIN)
		return settle_builtin(t, node);
	if (node->kind == NODE_PRINT && prints_record(node))
		return display_stacks(t, node);
	if (node->kind == NODE_BINARY && settle_equality(t, node))
		return node;

	u32 first_passed = node->count - flow_passes_on(node);
	if (node->type == TYPE_STRING && flow_source(node))
		node->type = flow_source(node)->type;
	else if (node->type == TYPE_STRING && flow_passes_on(node))
		node->type = join(node->children[first_passed]->type,
				  node->children[node->count - 1]->type);
	else if (node->type == TYPE_STRING)
		node->type = type_of_source(node);

	bool takes_text = node->kind == NODE_BINARY || node->kind == NODE_UPDATE ||
			  node->kind == NODE_MATCH || node->kind == NODE_PRINT;
	for (u32 i = 0; i < node->count; i++) {
		const struct type_cell *cell =
			node->children[i] ? flow_destination(a->routine, node, i) : NULL;

		if (cell || takes_text || i >= first_passed)
			node->children[i] = convert_string(t, node->children[i],
							   cell	      ? cell->type :
							   takes_text ? TYPE_STRING :
									node->type);
	}
	return node;
}

static void lower(struct type_cell *cell)
{
	if (cell->type == TYPE_STRING)
		cell->type = TYPE_EMPTY_STRING;
}

static void lower_variables(const variable_list *variables)
{
	VEC_FOR_EACH(item, variables) {
		struct variable *variable = *item;

		if (!variable->initial || variable->initial->kind != NODE_STRING ||
		    !*variable->initial->text)
			lower(&variable->value);
		for (u32 i = 0; i < variable->key_count; i++)
			lower(&variable->keys[i]);
	}
}

static void spread(struct analysis *a)
{
	while (a->worklist.count) {
		const struct type_cell *cell = a->worklist.items[--a->worklist.count];

		VEC_FOR_EACH(fed, &cell->feeds)
			raise_to(a, *fed, cell->type);
	}
}

/* Whoever attaches a bundle may give -G, so there no scalar is known to stay "". */
static void allow_for_later_values(struct analysis *a)
{
	VEC_FOR_EACH(global, &a->t->program->globals) {
		if (!(*global)->key_count && (*global)->value.type == TYPE_EMPTY_STRING)
			raise_to(a, &(*global)->value, TYPE_STRING);
	}
	spread(a);
}

void find_stack_values(struct translation *t)
{
	struct program *program = t->program;
	struct analysis a = { .t = t };

	if (!program->uses_stacks)
		return;
	lower_variables(&program->globals);
	VEC_FOR_EACH(routine, &program->routines) {
		lower_variables(&(*routine)->parameters);
		lower_variables(&(*routine)->locals);
		lower(&(*routine)->result);
	}

	VEC_FOR_EACH(routine, &program->routines) {
		a.routine = *routine;
		node_walk(a.routine->body, collect_flows, &a);
	}
	spread(&a);
	if (t->host->is_portable)
		allow_for_later_values(&a);
	VEC_FREE(&a.worklist);

	VEC_FOR_EACH(routine, &program->routines) {
		a.routine = *routine;
		a.routine->body = settle(&a, a.routine->body);
	}
}
