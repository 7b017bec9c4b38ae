// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/program.h"

#include "runtime/image/builtins.h"

struct routine *routine_new(struct translation *t, const char *name, const struct location *at)
{
	struct routine *routine = T_NEW(t, struct routine);

	routine->name = name;
	routine->at = at;
	routine->number = TC_NONE;
	return routine;
}

struct variable *variable_new(struct translation *t, enum variable_kind kind, const char *name,
			      const struct location *at)
{
	struct variable *variable = T_NEW(t, struct variable);

	variable->kind = kind;
	variable->name = name;
	variable->at = at;
	variable->operand = TC_NONE;
	if (kind == VARIABLE_GLOBAL)
		T_PUSH(t, &t->program->globals, variable);
	return variable;
}

void variable_set_keys(struct translation *t, struct variable *array, u32 count,
		       const struct location *at)
{
	array->shaped_at = at;
	array->key_count = count;
	array->keys = arena_alloc(&t->arena, count * sizeof(struct type_cell));
}

struct node *node_variable(struct translation *t, const struct location *at,
			   struct variable *variable, u32 key_count)
{
	struct node *node = node_new(t, NODE_VARIABLE, at, key_count);

	node->variable = variable;
	node->type = variable->value.type;
	node->pointee = variable->pointee;
	return node;
}

struct node *node_builtin(struct translation *t, const struct location *at, u32 builtin,
			  struct node *first, struct node *second)
{
	struct node *arguments[] = { first, second };
	struct node *node = node_with(t, NODE_BUILTIN, at, arguments, !!first + !!second);

	node->number = builtin;
	node->type = tc_builtin_info(builtin)->result == 's' ? TYPE_STRING : TYPE_LONG;
	return node;
}

struct node *node_let(struct translation *t, const struct location *at, const char *name,
		      struct node *value)
{
	struct node *let = NODE(t, NODE_LET, at, value, NULL);

	let->variable = variable_new(t, VARIABLE_LET, name, at);
	let->variable->value = (struct type_cell){ .type = TYPE_LONG, .why = at };
	return let;
}

struct node *node_assign(struct translation *t, struct node *lvalue, struct node *value)
{
	struct node *node = NODE(t, NODE_ASSIGN, lvalue->at, lvalue, value);

	node->type = lvalue->type;
	lvalue->variable->written_at = lvalue->variable->written_at ?: lvalue->at;
	return node;
}

struct node *node_filter(struct translation *t, struct node *condition)
{
	struct node *next = node_new(t, NODE_NEXT, condition->at, 0);

	return NODE(t, NODE_IF, condition->at, condition, NULL, next);
}

void program_walk(struct program *program, void (*visit)(struct node *node, void *arg), void *arg)
{
	VEC_FOR_EACH(routine, &program->routines)
		node_walk((*routine)->body, visit, arg);
}

static void reach(routine_list *queue, struct routine *routine)
{
	if (!routine || routine->is_reachable)
		return;
	routine->is_reachable = true;
	VEC_PUSH(queue, routine);
}

static void reach_callee(struct node *node, void *queue)
{
	if (node->kind == NODE_INVOKE)
		reach(queue, node->routine);
}

static void drop_routines(struct program *program, bool keeps_handlers)
{
	routine_list queue = {};
	size_t kept = 0;

	VEC_FOR_EACH(routine, &program->routines) {
		(*routine)->is_reachable = false;
		if (keeps_handlers && (*routine)->is_handler)
			reach(&queue, *routine);
	}
	VEC_FOR_EACH(site, &program->sites)
		reach(&queue, site->handler);
	VEC_FOR_EACH(handler, &program->awaited)
		reach(&queue, *handler);
	while (queue.count) {
		struct routine *routine = queue.items[--queue.count];

		reach(&queue, routine->entry);
		node_walk(routine->body, reach_callee, &queue);
	}
	VEC_FREE(&queue);

	VEC_FOR_EACH(routine, &program->routines) {
		if ((*routine)->is_reachable)
			program->routines.items[kept++] = *routine;
	}
	program->routines.count = kept;
}

void program_drop_unreachable(struct program *program)
{
	drop_routines(program, false);
}

void program_drop_uncalled(struct program *program)
{
	drop_routines(program, true);
}
