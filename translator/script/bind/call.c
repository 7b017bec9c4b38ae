// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls: choosing among overloads, binding the function's body, and the built-ins. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"
#include "translator/script/library/library.h"
#include "translator/script/library/omitted.h"

#define BUILTIN_PREFIX "__builtin_"

/* Our tapset marks such a function with a priority above 1, so that it is tried later. */
static bool is_meant_to_be_replaced(const struct name *name)
{
	for (const struct definition *each = name->definitions; each; each = each->next) {
		if (each->file->origin == SOURCE_TAPSET && each->priority > 1)
			return true;
	}
	return false;
}

/* Otherwise a script's function cannot change what the tapset's own code does. */
static bool may_call(const struct source *caller, const struct definition *function)
{
	if (function->kind != DEFINES_FUNCTION ||
	    (function->is_private && function->file != caller))
		return false;
	return caller->origin != SOURCE_TAPSET || function->file->origin == SOURCE_TAPSET ||
	       !function->name->in_tapset || is_meant_to_be_replaced(function->name);
}

static int compare_rank(const struct definition *a, const struct definition *b)
{
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return (int)a->file->origin - (int)b->file->origin;
}

/* The overload that is tried first, or the one that is tried after `previous`. */
static struct definition *find_overload(struct binder *b, struct name *name, size_t arity,
					const struct definition *previous)
{
	struct definition *best = NULL;
	bool is_past_previous = false;

	library_load(b->t, name, DEFINES_FUNCTION);
	for (struct definition *function = name->definitions; function; function = function->next) {
		if (function == previous) {
			is_past_previous = true;
			continue;
		}
		if (!may_call(b->file, function) || function->parameters.count != arity ||
		    (previous && compare_rank(function, previous) < !is_past_previous))
			continue;
		if (!best || compare_rank(function, best) < 0)
			best = function;
	}
	return best;
}

void limit_sharing(struct routine *routine, enum sharing sharing)
{
	if (routine->sharing < sharing)
		routine->sharing = sharing;
}

static struct routine *bind_function(struct binder *caller, struct definition *function,
				     const struct location *called_at)
{
	struct translation *t = caller->t;
	struct routine *routine = routine_new(t, function->name->text, function->at);
	struct table locals = {};
	struct binder b = {
		.t = t,
		.context = caller->context,
		.routine = routine,
		.locals = &locals,
		.function = function,
		.file = function->file,
		.depth = caller->depth,
	};

	if (function->file->origin != SOURCE_SCRIPT)
		b.expanded_from = arena_memdup(
			&t->arena, &(struct expansion_site){ "function", routine->name, called_at },
			sizeof(struct expansion_site));
	routine->context = b.context;
	routine->result = (struct type_cell){ .type = function->type, .why = function->at };
	VEC_FOR_EACH(parameter, &function->parameters) {
		struct variable *variable =
			variable_new(t, VARIABLE_PARAMETER, parameter->name->text, parameter->at);

		variable->value =
			(struct type_cell){ .type = parameter->type, .why = parameter->at };
		T_PUSH(t, &routine->parameters, variable);
		table_put_name(&locals, variable->name, variable);
	}

	function->instance = routine;
	routine->is_being_bound = true;
	routine->body = bind_node(&b, function->body);
	routine->is_being_bound = false;
	table_release(&locals, NULL);
	T_PUSH(t, &t->program->routines, routine);
	library_use(t, function->file);
	return routine;
}

static bool may_use_again(const struct binder *b, const struct routine *routine)
{
	if (routine->is_being_bound || routine->sharing == SHARED_IN_CONTEXT)
		return routine->context == b->context;
	return routine->sharing == SHARED_BY_ALL &&
	       context_visits_processes(routine->context) == context_visits_processes(b->context);
}

static struct node *invoke(struct binder *b, struct node *call, struct definition *function)
{
	struct routine *routine = function->instance;

	if (!routine || !may_use_again(b, routine))
		routine = bind_function(b, function, call->at);

	/* How far a routine that is still open can be shared is not known yet. */
	if (routine->is_being_bound) {
		routine->is_recursive = true;
		if (routine != b->routine)
			limit_sharing(b->routine, SHARED_IN_CONTEXT);
	} else if (routine->sharing == SHARED_IN_CONTEXT ||
		   (routine->sharing == SHARED_BY_NONE && b->file->origin == SOURCE_TAPSET)) {
		limit_sharing(b->routine, routine->sharing);
	}
	call->routine = routine;
	call->pointee = routine->pointee;
	return call;
}

struct node *bind_next_overload(struct binder *b, const struct node *parsed)
{
	struct translation *t = b->t;
	const struct location *at = bound_location(b, parsed);
	const variable_list *parameters = &b->routine->parameters;
	struct definition *next =
		find_overload(b, b->function->name, parameters->count, b->function);

	if (!next) {
		const char *message = arena_printf(&t->arena, "no overload of %s() is left to try",
						   b->routine->name);

		return node_builtin(t, at, TC_BUILTIN_error, node_string(t, at, message), NULL);
	}

	struct node *call = node_new(t, NODE_INVOKE, at, parameters->count);
	for (u32 i = 0; i < call->count; i++)
		call->children[i] = node_variable(t, at, parameters->items[i], 0);
	b->routine->returns_value = true;
	return NODE(t, NODE_RETURN, at, invoke(b, call, next));
}

static struct node *bind_builtin(struct binder *b, const struct node *parsed, u32 number)
{
	const struct tc_builtin_info *info = tc_builtin_info(number);

	if (parsed->count != strlen(info->arguments))
		return bind_error(b, parsed, "'%s' takes %zu arguments", parsed->name->text,
				  strlen(info->arguments));
	if ((info->needs & TC_NEED_GURU) && !b->t->request->guru)
		return bind_deferred_error(b, parsed, DEFERRED_SIDE_EFFECT,
					   "this needs guru mode (-g)");
	if (info->result == 'k' || strchr(info->arguments, 'k')) {
		b->t->program->uses_stacks = true;
		if (b->file->origin == SOURCE_TAPSET)
			limit_sharing(b->routine, SHARED_BY_NONE);
	}
	b->t->program->reads_matches |=
		number == TC_BUILTIN_matched || number == TC_BUILTIN_ngroups;

	struct node *node = bind_as(b, NODE_BUILTIN, parsed, 0);
	node->number = number;
	return node;
}

static struct node *refuse_call(struct binder *b, const struct node *parsed)
{
	const struct name *name = parsed->name;
	struct nearest nearest = { .wanted = name->text };
	const char *omission = omitted_function(b->t, name->text, parsed->count);
	struct node *node = NULL;

	if (omission)
		return bind_error(b, parsed, "%s", omission);
	for (const struct definition *other = name->definitions; other; other = other->next) {
		if (!may_call(b->file, other))
			continue;
		node = node  ?:
			       bind_error(b, parsed, "'%s' does not take %u argument%s", name->text,
					  parsed->count, parsed->count == 1 ? "" : "s");
		report_note(b->t, other->at, "this one takes %zu", other->parameters.count);
	}
	if (node)
		return node;
	if (library_search(b->t, name->text, DEFINES_FUNCTION))
		return bind_call(b, parsed);

	offer_print_names(&nearest);
	library_offer_names(b->t, DEFINES_FUNCTION, &nearest);
	return bind_error(b, parsed, "unknown function '%s'%s", name->text,
			  did_you_mean(b->t, &nearest));
}

struct node *bind_call(struct binder *b, const struct node *parsed)
{
	const char *name = parsed->name->text;
	struct node *print = bind_print(b, parsed);

	if (print)
		return print;
	if (!strncmp(name, BUILTIN_PREFIX, strlen(BUILTIN_PREFIX))) {
		int number = tc_builtin_find(name + strlen(BUILTIN_PREFIX));

		if (number >= 0)
			return bind_builtin(b, parsed, number);
	}

	struct definition *function = find_overload(b, parsed->name, parsed->count, NULL);
	if (!function)
		return refuse_call(b, parsed);
	return invoke(b, bind_as(b, NODE_INVOKE, parsed, 0), function);
}
