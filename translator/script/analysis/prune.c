// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drops what has no effect: writes to variables that nothing reads, and expressions whose value is
 * not used. As in SystemTap, that something might fail does not keep it, except inside a `try` or
 * in a function that may be called from one.
 *
 * Every variable starts as unused. Marking finds those that are read; a write to one that is not
 * yet waits on that variable, so chains of assignments take one pass. Sweeping then rewrites.
 */
#include "runtime/image/builtins.h"
#include "translator/script/analysis/analysis.h"

struct pruner {
	struct translation *t;
	node_list worklist; /* on the heap: writes whose variables turned out to be read */
	u32 try_depth;
	bool has_dropped_use; /* sweeping took out something that marking counted as a use */
};

static bool is_write(const struct node *node)
{
	return node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE ||
	       node->kind == NODE_SAMPLE || node->kind == NODE_DELETE;
}

static bool may_fail(const struct node *node)
{
	if (node->kind == NODE_BUILTIN)
		return tc_builtin_info(node->number)->flags & TC_MAY_FAIL;
	if (node->kind == NODE_BINARY || node->kind == NODE_UPDATE)
		return token_is_division(node->op);
	return node->kind == NODE_INVOKE || node->kind == NODE_EXTRACT ||
	       node->kind == NODE_BUCKET || node->kind == NODE_HISTOGRAM ||
	       node->kind == NODE_PRINT || node->kind == NODE_EMBEDDED;
}

/* Of the node itself, apart from its children, writes and jumps. */
static bool has_effect(const struct pruner *p, const struct node *node)
{
	if (p->try_depth && may_fail(node))
		return true;
	switch (node->kind) {
	case NODE_BUILTIN:
		return !(tc_builtin_info(node->number)->flags & TC_PURE);
	case NODE_INVOKE:
		return node->routine->has_effects || node->routine->is_recursive;
	case NODE_PRINT:
		return !node->print->to_string;
	case NODE_MATCH:
		return p->t->program->reads_matches;
	case NODE_BINARY:
	case NODE_UPDATE:
		/* Nobody writes this by accident. */
		return token_is_division(node->op) && node->children[1]->kind == NODE_NUMBER &&
		       !node->children[1]->number;
	case NODE_EMBEDDED:
		return !node->c_call->is_pure;
	case NODE_DEFERRED_ERROR:
		return node->number == DEFERRED_SIDE_EFFECT;
	default:
		return false;
	}
}

static bool is_global(const struct node *lvalue)
{
	return lvalue && lvalue->variable->kind == VARIABLE_GLOBAL;
}

static bool writes_global(const struct node *node)
{
	if (node->kind == NODE_TRY)
		return is_global(node->children[2]);
	for (u32 i = FOREACH_VALUE; node->kind == NODE_FOREACH && i < node->count; i++) {
		if (is_global(node->children[i]))
			return true;
	}
	return is_write(node) && is_global(node->children[0]);
}

/* A loop of the script's may never end, which is an error that the script should get. */
static bool has_effect_on_caller(const struct pruner *p, const struct node *node)
{
	if (!node)
		return false;
	if (has_effect(p, node) || writes_global(node) ||
	    (node->kind == NODE_LOOP && location_in_script(node->at)))
		return true;
	for (u32 i = 0; i < node->count; i++) {
		if (has_effect_on_caller(p, node->children[i]))
			return true;
	}
	return false;
}

static void mark(struct pruner *p, struct node *node, bool is_used);

static void mark_children(struct pruner *p, struct node *node, u32 first, bool is_used)
{
	for (u32 i = first; i < node->count; i++)
		mark(p, node->children[i], is_used);
}

static void need(struct pruner *p, struct variable *variable)
{
	variable->is_unused = false;
	VEC_FOR_EACH(write, &variable->idle_writes)
		VEC_PUSH(&p->worklist, *write);
	variable->idle_writes.count = 0;
}

/* The keys and the value that a write or a NODE_LET takes. */
static void mark_inputs(struct pruner *p, struct node *write, bool is_used)
{
	if (write->kind == NODE_LET)
		return mark(p, write->children[0], is_used);
	mark_children(p, write->children[0], 0, is_used);
	mark_children(p, write, 1, is_used);
}

static void mark_write(struct pruner *p, struct node *write, struct variable *variable)
{
	if (variable->is_unused)
		T_PUSH(p->t, &variable->idle_writes, write);
	mark_inputs(p, write, !variable->is_unused);
}

static void mark(struct pruner *p, struct node *node, bool is_used)
{
	if (!node)
		return;
	is_used |= has_effect(p, node);
	if (is_write(node)) {
		if (is_used)
			need(p, node->children[0]->variable);
		return mark_write(p, node, node->children[0]->variable);
	}

	switch (node->kind) {
	case NODE_VARIABLE:
	case NODE_HAS:
		if (is_used)
			need(p, node->variable);
		return mark_children(p, node, 0, is_used);
	case NODE_LET:
		mark(p, node->children[1], is_used);
		return mark_write(p, node, node->variable);
	case NODE_SEQUENCE:
		mark(p, node->children[0], false);
		return mark(p, node->children[1], is_used);
	case NODE_LOGICAL:
	case NODE_TERNARY:
	case NODE_IF:
	case NODE_LOOP:
		mark(p, node->children[0], true);
		return mark_children(p, node, 1, is_used);
	case NODE_FOREACH:
		mark(p, node->children[FOREACH_SOURCE], true);
		mark(p, node->children[FOREACH_LIMIT], true);
		return mark(p, node->children[FOREACH_BODY], false);
	case NODE_TRY:
		p->try_depth++;
		mark(p, node->children[0], false);
		p->try_depth--;
		return mark(p, node->children[1], false);
	default:
		return mark_children(p, node, 0, is_used || node->kind == NODE_RETURN);
	}
}

/* Returns what is left of the node: NULL, or a statement, only if its value is not used. */
static struct node *sweep(struct pruner *p, struct node *node, bool is_used);

static struct node *sweep_children(struct pruner *p, struct node *node, u32 first, bool is_used)
{
	for (u32 i = first; i < node->count; i++)
		node->children[i] = sweep(p, node->children[i], is_used);
	return node;
}

/* Turns the node into a block of what its children do. */
static struct node *replace_with_children(struct pruner *p, struct node *node)
{
	u32 kept = 0;

	sweep_children(p, node, 0, false);
	for (u32 i = 0; i < node->count; i++) {
		if (node->children[i])
			node->children[kept++] = node->children[i];
	}
	node->kind = NODE_BLOCK;
	node->count = kept;
	return kept > 1 ? node : kept ? node->children[0] : NULL;
}

/* An `if`, or a `?:`, `&&` or `||` that serves as one. */
static struct node *sweep_choice(struct pruner *p, struct node *node)
{
	struct node *then = sweep(p, node->children[1], false);
	struct node *otherwise = node->count > 2 ? sweep(p, node->children[2], false) : NULL;

	if (!then && !otherwise) {
		p->has_dropped_use = true;
		return sweep(p, node->children[0], false);
	}

	struct node *condition = sweep(p, node->children[0], true);
	if (node->kind == NODE_LOGICAL && node->op == TOKEN_OR_ELSE)
		return NODE(p->t, NODE_IF, node->at, condition, NULL, then);
	return NODE(p->t, NODE_IF, node->at, condition, then, otherwise);
}

static struct node *sweep_write(struct pruner *p, struct node *write)
{
	if (write->children[0]->variable->is_unused) {
		p->has_dropped_use |= is_global(write->children[0]);
		return replace_with_children(p, write);
	}
	sweep_children(p, write->children[0], 0, true);
	return sweep_children(p, write, 1, true);
}

static struct node *sweep_prefixed(struct pruner *p, struct node *node, bool is_used)
{
	bool is_let = node->kind == NODE_LET && !node->variable->is_unused;
	struct node *last = sweep(p, node->children[1], is_used);
	struct node *first = sweep(p, node->children[0], is_let && last);

	p->has_dropped_use |= is_let && !last;
	node->children[0] = first;
	node->children[1] = last;
	if (!first || !last)
		return first ?: last;
	if (!is_let)
		node->kind = is_used ? NODE_SEQUENCE : NODE_BLOCK;
	return node;
}

static void drop_if_unused(struct pruner *p, struct node **lvalue)
{
	if (*lvalue && (*lvalue)->variable->is_unused) {
		p->has_dropped_use |= is_global(*lvalue);
		*lvalue = NULL;
	}
}

static struct node *sweep_statement(struct pruner *p, struct node *node)
{
	struct node **children = node->children;

	switch (node->kind) {
	case NODE_IF:
		return sweep_choice(p, node);
	case NODE_LOOP:
		children[0] = sweep(p, children[0], true);
		return sweep_children(p, node, 1, false);
	case NODE_FOREACH:
		for (u32 i = FOREACH_SOURCE; i <= FOREACH_BODY; i++)
			children[i] = sweep(p, children[i], i != FOREACH_BODY);
		for (u32 i = FOREACH_VALUE; i < node->count; i++)
			drop_if_unused(p, &children[i]);
		return node;
	case NODE_TRY:
		p->try_depth++;
		children[0] = sweep(p, children[0], false);
		p->try_depth--;
		children[1] = sweep(p, children[1], false);
		drop_if_unused(p, &children[2]);
		p->has_dropped_use |= !children[0];
		return children[0] ? node : NULL;
	case NODE_BLOCK:
		return replace_with_children(p, node);
	default:
		return sweep_children(p, node, 0, true);
	}
}

static struct node *sweep_node(struct pruner *p, struct node *node, bool is_used)
{
	if (is_write(node))
		return sweep_write(p, node);
	if (node->kind >= NODE_BLOCK)
		return sweep_statement(p, node);
	if (node->kind == NODE_LET || node->kind == NODE_SEQUENCE)
		return sweep_prefixed(p, node, is_used);
	if (is_used || has_effect(p, node))
		return sweep_children(p, node, 0, true);
	if (node->kind == NODE_LOGICAL || node->kind == NODE_TERNARY)
		return sweep_choice(p, node);
	if (node->kind != NODE_ENTRY && node->kind != NODE_FALLBACK)
		return replace_with_children(p, node);

	/* These say when and how their children run, so they stay if anything of those does. */
	struct node *rest = sweep(p, node->children[0], false);
	if (!rest)
		return NULL;
	if (node->kind == NODE_FALLBACK)
		return NODE(p->t, NODE_TRY, node->at, rest, NULL, NULL);
	node->children[0] = node_sequence(p->t, rest, node_zero(p->t, node->at, node->type));
	return node;
}

/* Some of the library's functions do something in SystemTap, and need not here. */
static bool is_library_procedure(const struct node *node)
{
	return node->kind == NODE_INVOKE && !node->routine->returns_value &&
	       !location_in_script(node->routine->at);
}

static struct node *sweep(struct pruner *p, struct node *node, bool is_used)
{
	if (!node)
		return NULL;

	bool should_act = node->should_act && !is_library_procedure(node);
	const struct location *at = node->at;

	node->should_act = false; /* once constants are folded, it may well do nothing */
	node = sweep_node(p, node, is_used);
	if (should_act && !node)
		report_warning(p->t, at, "this statement has no effect");
	return node;
}

/* The script's own globals always stay, since they can be looked at from outside. */
static void presume_unused(struct variable *variable)
{
	variable->is_unused =
		variable->kind != VARIABLE_GLOBAL || !location_in_script(variable->at);
	variable->idle_writes.count = 0;
}

/* Resets the variables, and finds the routines that are called within a `try`. */
static void prepare_node(struct node *node, bool is_tried, routine_list *tried)
{
	if (node->kind == NODE_VARIABLE || node->kind == NODE_HAS || node->kind == NODE_LET)
		presume_unused(node->variable);
	if (node->kind == NODE_INVOKE && is_tried && !node->routine->is_tried) {
		node->routine->is_tried = true;
		VEC_PUSH(tried, node->routine);
	}
	for (u32 i = 0; i < node->count; i++) {
		if (node->children[i])
			prepare_node(node->children[i], is_tried || (node->kind == NODE_TRY && !i),
				     tried);
	}
}

static void prepare(const struct pruner *p, struct program *program)
{
	routine_list tried = {};

	VEC_FOR_EACH(routine, &program->routines) {
		(*routine)->has_effects =
			!(*routine)->is_handler && has_effect_on_caller(p, (*routine)->body);
		if ((*routine)->body)
			prepare_node((*routine)->body, false, &tried);
	}
	while (tried.count) {
		struct node *body = tried.items[--tried.count]->body;

		if (body)
			prepare_node(body, true, &tried);
	}
	VEC_FREE(&tried);
}

bool prune_unused(struct translation *t)
{
	struct program *program = t->program;
	struct pruner p = { .t = t };
	size_t routine_count = program->routines.count;

	prepare(&p, program);
	VEC_FOR_EACH(routine, &program->routines) {
		p.try_depth = (*routine)->is_tried;
		mark(&p, (*routine)->body, false);
	}
	while (p.worklist.count)
		mark_inputs(&p, p.worklist.items[--p.worklist.count], true);
	VEC_FREE(&p.worklist);

	VEC_FOR_EACH(routine, &program->routines) {
		p.try_depth = (*routine)->is_tried;
		(*routine)->body = sweep(&p, (*routine)->body, false);
	}
	program_drop_uncalled(program);
	return p.has_dropped_use || program->routines.count < routine_count;
}
