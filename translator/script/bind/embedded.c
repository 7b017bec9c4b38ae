// SPDX-License-Identifier: GPL-2.0-or-later
/* Embedded C: which of the script's variables it is given, and what its comments promise. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"
#include "uapi/companion.h"

struct c_binder {
	struct binder *b;
	const struct node *parsed;
	struct c_call *call;
	node_list children;
};

/* The name that follows the next prefix from *at on, which is moved past it; or NULL. */
static const char *next_name(struct translation *t, const char **at, const char *prefix)
{
	while ((*at = strstr(*at, prefix))) {
		const char *start = *at + strlen(prefix);

		*at = start + c_identifier_length(start);
		if (*at > start)
			return arena_strndup(&t->arena, start, *at - start);
	}
	return NULL;
}

static bool is_passed(const struct c_binder *c, const char *name, bool is_global)
{
	VEC_FOR_EACH(variable, &c->call->variables)
		if ((variable->role != C_ARGUMENT) == is_global && !strcmp(variable->name, name))
			return true;
	return false;
}

static void pass(struct c_binder *c, struct variable *variable, enum c_role role)
{
	struct translation *t = c->b->t;

	if (is_passed(c, variable->name, role != C_ARGUMENT))
		return;
	T_PUSH(t, &c->call->variables, { .name = variable->name, .role = role });
	T_PUSH(t, &c->children, node_variable(t, bound_location(c->b, c->parsed), variable, 0));
}

/* A body gets all its parameters, since a macro may name them. The compiler reports the unknown. */
static void pass_arguments(struct c_binder *c)
{
	struct binder *b = c->b;
	const char *at = c->parsed->text;

	if (c->parsed->number == C_FUNCTION)
		VEC_FOR_EACH(parameter, &b->routine->parameters)
			pass(c, *parameter, C_ARGUMENT);
	for (const char *name; b->locals && (name = next_name(b->t, &at, "STAP_ARG_"));) {
		struct variable *local = table_get_name(b->locals, name);

		if (local)
			pass(c, local, C_ARGUMENT);
	}
}

static void pass_globals(struct c_binder *c, const char *pragma, enum c_role role)
{
	struct binder *b = c->b;
	const char *at = c->parsed->text;

	for (const char *text; (text = next_name(b->t, &at, pragma));) {
		struct name *name = name_of(b->t, text);
		struct variable *global = find_global(b, name);

		if (!global) {
			bind_error(b, c->parsed, "there is no global '%s' for this pragma", text);
			continue;
		}
		if (name->is_collection || global->key_count || global->layout.size) {
			bind_error(b, c->parsed,
				   "embedded C cannot reach the array or aggregate '%s'; pass its "
				   "values as arguments",
				   text);
			continue;
		}
		pass(c, global, role);
		if (role == C_WRITTEN_GLOBAL) {
			global->written_at = global->written_at ?: bound_location(b, c->parsed);
			global->is_overwritten = true;
			c->call->is_pure = false;
		}
	}
}

/* result = C; if (it declined) next; result */
static struct node *allow_next(struct binder *b, const struct node *parsed, struct node *code)
{
	struct translation *t = b->t;
	const struct location *at = code->at;
	struct variable *result = add_local(b, "__result", at);
	struct node *declined = node_builtin(t, at, TC_BUILTIN_companion_declined, NULL, NULL);

	return node_sequence(
		t,
		NODE(t, NODE_BLOCK, at, node_assign(t, node_variable(t, at, result, 0), code),
		     NODE(t, NODE_IF, at, declined, bind_next_overload(b, parsed), NULL)),
		node_variable(t, at, result, 0));
}

struct node *bind_embedded(struct binder *b, const struct node *parsed)
{
	struct c_binder c = { .b = b, .parsed = parsed, .call = T_NEW(b->t, struct c_call) };
	bool may_decline = parsed->number == C_FUNCTION && strstr(parsed->text, "STAP_NEXT");

	c.call->is_pure = !may_decline &&
			  (parsed->number == C_CONSTANT || strstr(parsed->text, "/* pure */"));
	pass_arguments(&c);
	pass_globals(&c, "/* pragma:write:", C_WRITTEN_GLOBAL);
	pass_globals(&c, "/* pragma:read:", C_READ_GLOBAL);
	if (c.children.count > TC_CALL_MAX_VALUES - TC_CALL_FIRST_VARIABLE)
		return bind_error(b, parsed, "embedded C can use at most %d variables at once",
				  TC_CALL_MAX_VALUES - TC_CALL_FIRST_VARIABLE);

	struct node *node = node_with(b->t, NODE_EMBEDDED, bound_location(b, parsed),
				      c.children.items, c.children.count);
	node->number = parsed->number;
	node->text = parsed->text;
	node->c_call = c.call;
	/* A body's result has its function's type. */
	if (parsed->number != C_FUNCTION)
		node->type = strstr(parsed->text, "/* string */") ? TYPE_STRING : TYPE_LONG;
	return may_decline ? allow_next(b, parsed, node) : node;
}

struct node *bind_c_constant(struct binder *b, const struct node *parsed)
{
	struct node *code = node_new(b->t, NODE_EMBEDDED, parsed->at, 0);

	code->number = C_CONSTANT;
	code->text = parsed->text;
	return bind_embedded(b, code);
}
