// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Type inference over the whole program, in one walk: cells that must have the same type are
 * joined, and each class remembers the location that settled it. What nothing settles is a long,
 * or an error if the script looks at it.
 */
#include "runtime/image/builtins.h"
#include "runtime/image/format.h"
#include "translator/script/analysis/analysis.h"

/* A value of the script's, or an array's elements, whose type must be settled. */
struct wanted_type {
	struct node *node;
	struct type_cell *cell;
};

struct bare_return {
	const struct location *at;
	struct routine *routine;
};

struct inference {
	struct translation *t;
	struct routine *routine;
	node_list by_type;
	VEC(struct wanted_type) wanted;
	node_list excused; /* those that are longs, unless something says otherwise */
	VEC(struct bare_return) bare_returns;
};

static struct type_cell *infer(struct inference *in, struct node *node);

static struct type_cell *root_of(struct type_cell *cell)
{
	while (cell->same) {
		if (cell->same->same)
			cell->same = cell->same->same;
		cell = cell->same;
	}
	return cell;
}

static struct type_cell *new_cell(struct inference *in, enum value_type type,
				  const struct location *why)
{
	struct type_cell *cell = T_NEW(in->t, struct type_cell);

	cell->type = type;
	cell->why = why;
	return cell;
}

static bool is_same_location(const struct location *a, const struct location *b)
{
	return a->source == b->source && a->offset == b->offset;
}

static const char *description_of(struct inference *in, const struct node *node)
{
	if (node->kind == NODE_VARIABLE)
		return arena_printf(&in->t->arena, node->count ? "an element of '%s'" : "'%s'",
				    node->variable->name);
	if (node->kind == NODE_INVOKE)
		return arena_printf(&in->t->arena, "the result of '%s'", node->routine->name);
	return "this";
}

static void report_conflict(struct inference *in, const struct node *node,
			    const struct type_cell *found, const struct type_cell *wanted)
{
	struct translation *t = in->t;
	const char *found_type = value_type_name(found->type),
		   *wanted_type = value_type_name(wanted->type);

	report_error(t, node->at, "type mismatch: %s is a %s, where a %s is needed",
		     description_of(in, node), found_type, wanted_type);
	if (!is_same_location(found->why, node->at))
		report_note(t, found->why, "it is a %s because of this", found_type);
	if (wanted->why && !is_same_location(wanted->why, node->at))
		report_note(t, wanted->why, "a %s is needed because of this", wanted_type);
	report_note(t, NULL, "%s",
		    found->type == TYPE_LONG ? "sprint(N) makes a string of a long" :
					       "strtol(S, 10) makes a long of a string");
}

/* The node's value goes where the cell's do. */
static void unify(struct inference *in, struct node *node, struct type_cell *cell)
{
	struct type_cell *found = root_of(infer(in, node)), *wanted = root_of(cell);

	if (found == wanted)
		return;
	if (found->type == TYPE_UNKNOWN) {
		found->same = wanted;
	} else if (wanted->type == TYPE_UNKNOWN) {
		wanted->type = found->type;
		wanted->why = node->at;
	} else if (found->type != wanted->type) {
		report_conflict(in, node, found, wanted);
	}
}

static void expect(struct inference *in, struct node *node, enum value_type type)
{
	if (!node)
		return;

	struct type_cell *found = root_of(infer(in, node));
	if (found->type == TYPE_UNKNOWN) {
		found->type = type;
		found->why = node->at;
	} else if (found->type != type) {
		report_conflict(in, node, found, &(struct type_cell){ .type = type });
	}
}

static void expect_letters(struct inference *in, struct node *node, const char *letters)
{
	for (u32 i = 0; i < node->count; i++)
		expect(in, node->children[i], letters[i] == 'l' ? TYPE_LONG : TYPE_STRING);
}

static void want_type(struct inference *in, struct node *node)
{
	if (location_in_script(node->at))
		T_PUSH(in->t, &in->wanted, { node, node->cell });
}

static void infer_children(struct inference *in, struct node *node, u32 first)
{
	for (u32 i = first; i < node->count; i++) {
		if (node->children[i])
			infer(in, node->children[i]);
	}
}

/* For an lvalue whose value is not touched, or only as an aggregate. */
static void infer_keys(struct inference *in, struct node *lvalue)
{
	for (u32 i = 0; i < lvalue->count; i++) {
		if (lvalue->children[i]->kind != NODE_WILDCARD)
			unify(in, lvalue->children[i], &lvalue->variable->keys[i]);
	}
	lvalue->cell = &lvalue->variable->value;
	if (!lvalue->variable->aggregate_at)
		want_type(in, lvalue);
}

static struct type_cell *value_cell(struct inference *in, struct variable *variable,
				    const struct location *at)
{
	if (!variable->aggregate_at)
		return &variable->value;
	report_error(in->t, at, "'%s' is an aggregate, and is read with @count(), @sum() and so on",
		     variable->name);
	report_note(in->t, variable->aggregate_at, "it is an aggregate because of this");
	return new_cell(in, TYPE_UNKNOWN, at);
}

static void infer_foreach(struct inference *in, struct node *loop)
{
	struct variable *array = loop->children[FOREACH_SOURCE]->variable;
	struct node *value = loop->children[FOREACH_VALUE];

	infer_keys(in, loop->children[FOREACH_SOURCE]);
	expect(in, loop->children[FOREACH_LIMIT], TYPE_LONG);
	if (value)
		unify(in, value, value_cell(in, array, value->at));
	for (u32 i = FOREACH_KEYS; i < loop->count; i++) {
		if (loop->children[i])
			unify(in, loop->children[i], &array->keys[i - FOREACH_KEYS]);
	}
	if (loop->children[FOREACH_BODY])
		infer(in, loop->children[FOREACH_BODY]);
}

static void infer_print(struct inference *in, struct node *node)
{
	char letters[TC_MAX_OPERANDS + 1];
	const char *why;

	if (node->print->format && tc_format_types(node->print->format, letters, &why) >= 0)
		return expect_letters(in, node, letters);
	infer_children(in, node, 0);
	for (u32 i = 0; i < node->count; i++)
		want_type(in, node->children[i]);
}

static void infer_statement(struct inference *in, struct node *node)
{
	struct node **children = node->children;

	switch (node->kind) {
	case NODE_IF:
	case NODE_LOOP:
		expect(in, children[0], TYPE_LONG);
		return infer_children(in, node, 1);
	case NODE_FOREACH:
		return infer_foreach(in, node);
	case NODE_RETURN:
		if (children[0])
			unify(in, children[0], &in->routine->result);
		else if (location_in_script(node->at))
			T_PUSH(in->t, &in->bare_returns, { node->at, in->routine });
		return;
	case NODE_TRY:
		expect(in, children[2], TYPE_STRING);
		return infer_children(in, node, 0);
	case NODE_DELETE:
		return infer_keys(in, children[0]);
	default:
		return infer_children(in, node, 0);
	}
}

static enum value_type infer_operator(struct inference *in, struct node *node)
{
	enum value_type type = node->op == TOKEN_DOT ? TYPE_STRING : TYPE_LONG;

	if (node->kind == NODE_BINARY && token_is_comparison(node->op)) {
		unify(in, node->children[1], infer(in, node->children[0]));
		want_type(in, node->children[0]);
		return TYPE_LONG;
	}
	for (u32 i = 0; i < node->count; i++)
		expect(in, node->children[i], type);
	return type;
}

/* For the kinds of node whose type depends on no other's. */
static enum value_type infer_fixed(struct inference *in, struct node *node)
{
	switch (node->kind) {
	case NODE_NUMBER:
		return TYPE_LONG;
	case NODE_STRING:
		return TYPE_STRING;
	case NODE_UNARY:
	case NODE_BINARY:
	case NODE_LOGICAL:
	case NODE_UPDATE:
		return infer_operator(in, node);
	case NODE_MATCH:
		expect(in, node->children[0], TYPE_STRING);
		return TYPE_LONG;
	case NODE_HAS:
		infer_keys(in, node);
		return TYPE_LONG;
	case NODE_SAMPLE:
	case NODE_BUCKET:
	case NODE_EXTRACT:
	case NODE_HISTOGRAM:
		infer_keys(in, node->children[0]);
		expect(in, node->count > 1 ? node->children[1] : NULL, TYPE_LONG);
		return node->kind == NODE_HISTOGRAM ? TYPE_STRING : TYPE_LONG;
	case NODE_BUILTIN:
		expect_letters(in, node, tc_builtin_info(node->number)->arguments);
		return strchr("sk", tc_builtin_info(node->number)->result) ? TYPE_STRING :
									     TYPE_LONG;
	case NODE_EMBEDDED:
		infer_children(in, node, 0);
		T_PUSH(in->t, &in->excused, node);
		return node->type;
	case NODE_DEFERRED_ERROR:
		T_PUSH(in->t, &in->excused, node);
		return TYPE_UNKNOWN;
	case NODE_PRINT:
		infer_print(in, node);
		return node->print->to_string ? TYPE_STRING : TYPE_LONG;
	default:
		infer_statement(in, node);
		return TYPE_UNKNOWN;
	}
}

static struct type_cell *infer_cell(struct inference *in, struct node *node)
{
	struct node **children = node->children;
	struct type_cell *cell;

	switch (node->kind) {
	case NODE_VARIABLE:
		infer_keys(in, node);
		return value_cell(in, node->variable, node->at);
	case NODE_INVOKE:
		for (u32 i = 0; i < node->count; i++)
			unify(in, children[i], &node->routine->parameters.items[i]->value);
		return &node->routine->result;
	case NODE_TERNARY:
		expect(in, children[0], TYPE_LONG);
		children++;
		fallthrough;
	case NODE_ASSIGN:
	case NODE_FALLBACK:
		cell = infer(in, children[0]);
		unify(in, children[1], cell);
		return cell;
	case NODE_LET:
		expect(in, children[0], TYPE_LONG);
		return infer(in, children[1]);
	case NODE_SEQUENCE:
		infer(in, children[0]);
		return infer(in, children[1]);
	case NODE_BY_TYPE:
		expect_letters(in, node, "ls");
		T_PUSH(in->t, &in->by_type, node);
		return new_cell(in, TYPE_UNKNOWN, node->at);
	case NODE_ENTRY:
		return infer(in, children[0]);
	default:
		return new_cell(in, infer_fixed(in, node), node->at);
	}
}

static struct type_cell *infer(struct inference *in, struct node *node)
{
	return node->cell = infer_cell(in, node);
}

/* It is the string, unless something needs a long. */
static void choose_by_type(struct node *node)
{
	struct type_cell *root = root_of(node->cell);

	root->type = root->type ?: TYPE_STRING;
	*node = *node->children[root->type == TYPE_STRING];
}

static void settle(struct type_cell *cell)
{
	struct type_cell *root = root_of(cell);

	root->type = root->type ?: TYPE_LONG;
	cell->type = root->type;
}

static void check_bare_returns(struct inference *in)
{
	VEC_FOR_EACH(bare, &in->bare_returns) {
		const struct type_cell *result = root_of(&bare->routine->result);

		if (result->type == TYPE_UNKNOWN)
			continue;
		report_error(in->t, bare->at, "this 'return' has no value, but '%s' gives a %s",
			     bare->routine->name, value_type_name(result->type));
		report_note(in->t, result->why, "it does so because of this");
	}
}

static void mark_untyped(struct inference *in)
{
	VEC_FOR_EACH(node, &in->excused)
		settle((*node)->cell);
	VEC_FOR_EACH(global, &in->t->program->globals) {
		if ((*global)->may_be_given)
			settle(&(*global)->value);
	}
	VEC_FOR_EACH(wanted, &in->wanted)
		wanted->node->is_untyped |= root_of(wanted->cell)->type == TYPE_UNKNOWN;
}

static void settle_node(struct node *node, void *unused)
{
	if (node->kind == NODE_WILDCARD)
		return;
	settle(node->cell);
	node->type = node->cell->type;
}

static void settle_variables(const variable_list *variables)
{
	VEC_FOR_EACH(variable, variables) {
		settle(&(*variable)->value);
		for (u32 i = 0; i < (*variable)->key_count; i++)
			settle(&(*variable)->keys[i]);
	}
}

void infer_types(struct translation *t)
{
	struct program *program = t->program;
	struct inference in = { .t = t };
	size_t first = program->routines_typed;

	VEC_FOR_EACH(global, &program->globals) {
		if ((*global)->initial)
			unify(&in, (*global)->initial, &(*global)->value);
	}
	for (size_t i = first; i < program->routines.count; i++) {
		in.routine = program->routines.items[i];
		if (in.routine->body)
			infer(&in, in.routine->body);
	}

	VEC_FOR_EACH(node, &in.by_type)
		choose_by_type(*node);
	check_bare_returns(&in);
	mark_untyped(&in);
	settle_variables(&program->globals);
	for (size_t i = first; i < program->routines.count; i++) {
		struct routine *routine = program->routines.items[i];

		settle(&routine->result);
		settle_variables(&routine->parameters);
		settle_variables(&routine->locals);
		node_walk(routine->body, settle_node, NULL);
	}
	program->routines_typed = program->routines.count;
}
