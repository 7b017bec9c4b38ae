// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts a handler together for each site where a probe runs, from its conditions, its aliases'
 * bodies and its own. Sites that give the same answers about target variables share one.
 */
#include "base/cleanup.h"
#include "translator/script/bind/binder.h"
#include "translator/script/bind/handlers.h"
#include "translator/script/library/library.h"

/* A node of the decision tree over those answers. Its branches are in a table. */
struct decision {
	struct site_question question; /* to put next; or, with no expression, none */
	struct routine *handler;
};

struct assembly {
	struct binder binder;
	struct table named; /* the names that the statements still to come mention */
	bool keeps_all;
};

static void note_name(struct node *node, void *named)
{
	if (node->kind == NODE_NAME)
		table_put_name(named, node->name->text, node);
}

static struct binder binder_for(const struct assembly *assembly, const struct handler_part *part)
{
	struct binder b = assembly->binder;

	b.file = part->definition->file;
	b.expanded_from = part->expanded_from;
	if (part->condition)
		b.locals = NULL;
	return b;
}

static struct name *assigned_name(const struct node *statement)
{
	bool is_plain = statement->kind == NODE_ASSIGN && statement->children[0]->kind == NODE_NAME;

	return is_plain ? statement->children[0]->name : NULL;
}

/* Going backwards. What a statement is sure to overwrite is not wanted before it. */
static void note_statement(struct assembly *assembly, struct node *statement)
{
	const struct name *name = assigned_name(statement);

	if (name)
		table_remove(&assembly->named, name->text, strlen(name->text));
	node_walk(name ? statement->children[1] : statement, note_name, &assembly->named);
}

/* Whether all it does is set variables that nothing names. */
static bool is_idle(struct assembly *assembly, struct binder *b, const struct node *statement)
{
	if (!statement)
		return true;

	struct name *name = assigned_name(statement);
	if (name) {
		if (table_get_name(&assembly->named, name->text) || is_known_variable(b, name))
			return false;
		T_PUSH(b->t, &b->routine->dropped_names, name->text);
		return true;
	}
	if (statement->kind == NODE_IF)
		return is_idle(assembly, b, statement->children[1]) &&
		       is_idle(assembly, b, statement->children[2]);
	if (statement->kind != NODE_BLOCK)
		return false;
	for (u32 i = 0; i < statement->count; i++) {
		if (!is_idle(assembly, b, statement->children[i]))
			return false;
	}
	return true;
}

/*
 * Most of an alias's variables go unused, and binding them would load functions and types. Our
 * tapset promises that their values have no side effects, so they can go unseen.
 */
static struct node *trim_prologue(struct assembly *assembly, const struct handler_part *part)
{
	struct node *body = part->definition->body;
	struct binder b = binder_for(assembly, part);
	bool may_trim = part->outer && b.file->origin == SOURCE_TAPSET && !assembly->keeps_all;

	if (!body)
		return NULL;

	struct node *trimmed = node_with(b.t, NODE_BLOCK, body->at, body->children, body->count);
	for (u32 i = trimmed->count; i--;) {
		if (may_trim && is_idle(assembly, &b, trimmed->children[i]))
			trimmed->children[i] = NULL;
		else
			note_statement(assembly, trimmed->children[i]);
	}
	return trimmed;
}

static void add_bound(struct assembly *assembly, const struct handler_part *part,
		      const struct node *parsed, node_list *to)
{
	struct binder b = binder_for(assembly, part);
	struct node *bound = bind_node(&b, parsed);

	if (bound)
		T_PUSH(b.t, to, part->condition ? node_filter(b.t, bound) : bound);
}

/* Conditions; prologues from the innermost alias out; the probe's body; epilogues back in. */
static struct node *assemble(struct assembly *assembly, const struct handler_part *innermost)
{
	struct translation *t = assembly->binder.t;
	const struct handler_part *parts[MAX_ALIAS_DEPTH + 1];
	struct node *prologues[MAX_ALIAS_DEPTH + 1];
	node_list statements = {};
	u32 count = 0;

	for (const struct handler_part *part = innermost; part; part = part->outer) {
		if (part->condition) {
			add_bound(assembly, part, part->condition, &statements);
		} else {
			parts[count++] = part;
			node_walk(part->definition->epilogue, note_name, &assembly->named);
		}
	}
	for (u32 i = count; i--;)
		prologues[i] = trim_prologue(assembly, parts[i]);
	for (u32 i = 0; i < count; i++)
		add_bound(assembly, parts[i], prologues[i], &statements);
	for (u32 i = count; i--;)
		add_bound(assembly, parts[i], parts[i]->definition->epilogue, &statements);
	return node_with(t, NODE_BLOCK, assembly->binder.routine->at, statements.items,
			 statements.count);
}

static struct routine *bind_handler(struct translation *t, const struct resolved_point *resolved,
				    site_question_list *questions, bool keeps_all)
{
	const struct handler_part *outermost = resolved->part;

	while (outermost->outer)
		outermost = outermost->outer;

	struct routine *handler = routine_new(t, resolved->name, outermost->definition->at);
	struct context *context = T_NEW(t, struct context);
	struct assembly assembly = {
		.binder = { .t = t,
			    .context = context,
			    .routine = handler,
			    .locals = &context->locals },
		.keeps_all = keeps_all,
	};

	handler->is_handler = true;
	handler->part = resolved->part;
	handler->context = context;
	handler->is_control = resolved->match.site.kind <= TC_SITE_ERROR;
	handler->guard = resolved->match.guard;
	context->scope = resolved->match.scope;
	context->point = resolved->match.site.texts[TC_TEXT_POINT];
	context->site_kind = resolved->match.site.kind;
	context->handler = handler;
	context->probe_body = outermost->definition->body;
	context->questions = questions;
	handler->body = assemble(&assembly, resolved->part);

	table_release(&assembly.named, NULL);
	table_release(&context->locals, NULL);
	if (context->entry) {
		table_release(&context->entry->locals, NULL);
		T_PUSH(t, &t->program->routines, handler->entry);
	}
	T_PUSH(t, &t->program->routines, handler);
	return handler;
}

struct routine *bind_listed_handler(struct translation *t, const struct resolved_point *resolved)
{
	site_question_list questions = {};

	return bind_handler(t, resolved, &questions, true);
}

static struct decision *branch(struct translation *t, struct table *tree, const struct buffer *key)
{
	struct decision *decision = table_get(tree, key->data, key->size);

	if (!decision) {
		decision = T_NEW(t, struct decision);
		table_put(tree, key->data, key->size, decision);
	}
	return decision;
}

static struct decision *follow(struct translation *t, struct table *tree,
			       const struct decision *decision, struct probe_scope *scope)
{
	AUTO(buffer_release) struct buffer key = {};

	buffer_add(&key, (const void *)&decision, sizeof(const struct decision *));
	answer_question(t, &decision->question, scope, &key);
	return branch(t, tree, &key);
}

static struct decision *first_decision(struct translation *t, struct table *tree,
				       const struct resolved_point *resolved)
{
	AUTO(buffer_release) struct buffer key = {};
	const void *identity[] = { resolved->part, resolved->match.guard };
	/* So a module that comes later can bring inlined copies, and still need no new handler. */
	enum tc_site_kind kind =
		resolved->match.is_optional_copy ? TC_SITE_KERNEL_ENTRY : resolved->match.site.kind;

	buffer_add(&key, (const void *)identity, sizeof(identity));
	buffer_add(&key, &kind, sizeof(kind));
	return branch(t, tree, &key);
}

static struct routine *find_handler(struct translation *t, struct table *tree,
				    const struct resolved_point *resolved)
{
	struct decision *decision = first_decision(t, tree, resolved);
	struct probe_scope *scope = resolved->match.scope;
	const struct decision *answered = decision;
	site_question_list questions = {};

	while (decision->question.expression)
		decision = follow(t, tree, decision, scope);
	if (decision->handler)
		return decision->handler;

	struct routine *handler = bind_handler(t, resolved, &questions, false);

	/* The questions that led here come first again, and are in the tree already. */
	VEC_FOR_EACH(question, &questions) {
		if (answered != decision && answered->question.expression == question->expression) {
			answered = follow(t, tree, answered, scope);
			continue;
		}
		decision->question = *question;
		answered = decision = follow(t, tree, decision, scope);
	}
	decision->handler = handler;
	return handler;
}

static void bind_probe(struct translation *t, const struct definition *probe)
{
	struct program *program = t->program;
	resolved_point_list resolved_points = {};
	struct table tree = {};

	resolve_probe(t, probe, &resolved_points);
	program->has_probes |= resolved_points.count > 0;
	VEC_FOR_EACH(resolved, &resolved_points) {
		struct site site = {
			.match = resolved->match,
			.handler = find_handler(t, &tree, resolved),
			.sequence = resolved->sequence,
			.order = program->sites.count,
		};

		if (t->request->is_timed) {
			site.match.site.position = resolved_position(t, resolved);
			site.match.site.derivation = resolved_derivation(t, resolved, " from: ");
		}
		if (resolved->kind == RESOLVED_TO_SITE)
			T_PUSH(t, &program->sites, site);
		else if (resolved->kind == RESOLVED_LATER)
			T_PUSH(t, &program->awaited, site.handler);
	}
	table_release(&tree, NULL);
	VEC_FREE(&resolved_points);
}

void bind_probes(struct translation *t)
{
	const definition_list *probes = &t->library->probes;

	while (t->program->probes_bound < probes->count)
		bind_probe(t, probes->items[t->program->probes_bound++]);
}
