// SPDX-License-Identifier: GPL-2.0-or-later
/* Assignments whose lvalue is not a variable of the script's, as expressions. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"

static struct node *read_let(struct translation *t, const struct node *let)
{
	return node_variable(t, let->at, let->variable, 0);
}

static struct node *call_setter(struct translation *t, const struct location *at,
				const struct probe_store *store, struct node *const *operands)
{
	const struct fetch *arguments[] = { store->address, store->size, store->word };
	node_list children = {};

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++) {
		if (arguments[i])
			T_PUSH(t, &children, expand_fetch(t, at, arguments[i], operands));
	}

	struct node *call = node_with(t, NODE_BUILTIN, at, children.items, children.count);
	call->number = tc_builtin_find(store->builtin);
	return call;
}

struct node *bind_store(struct binder *b, const struct node *parsed, const struct fetch *old,
			const struct probe_store *store, struct node **operands, size_t count)
{
	struct translation *t = b->t;
	const struct location *at = bound_location(b, parsed);
	struct node *given = node_let(t, at, "__given", bind_node(b, parsed->children[1]));
	struct node *before = NULL, *after = given;

	if (parsed->kind == NODE_UPDATE) {
		before = node_let(t, at, "__before", expand_fetch(t, at, old, operands));
		after = node_let(
			t, at, "__after",
			node_binary(t, at, parsed->op, read_let(t, before), read_let(t, given)));
		given->children[1] = before;
		before->children[1] = after;
	}
	operands[count] = read_let(t, after);
	after->children[1] = node_sequence(t, call_setter(t, at, store, operands),
					   read_let(t, before && parsed->number ? before : after));
	return given;
}

bool is_procfs_value(const struct binder *b, const struct node *parsed)
{
	return b->context->site_kind == TC_SITE_PROCFS && parsed->kind == NODE_TARGET &&
	       !strcmp(parsed->text, "value");
}

struct node *bind_procfs_value(struct binder *b, const struct node *parsed)
{
	const struct location *at = bound_location(b, parsed);
	struct node *value = node_builtin(b->t, at, TC_BUILTIN_value_get, NULL, NULL);

	limit_sharing(b->routine, SHARED_IN_CONTEXT);
	if (location_in_script(at) && parsed->kind == NODE_TARGET)
		b->context->value_read_at = at;
	else if (location_in_script(at))
		b->context->value_written_at = at;
	if (parsed->kind == NODE_TARGET)
		return value;
	if (parsed->kind == NODE_UPDATE && parsed->op != TOKEN_DOT)
		return bind_error(b, parsed, "$value is a string, and takes '=' or '.='");

	u32 setter = parsed->kind == NODE_UPDATE ? TC_BUILTIN_value_append : TC_BUILTIN_value_set;
	return node_sequence(
		b->t, node_builtin(b->t, at, setter, bind_node(b, parsed->children[1]), NULL),
		value);
}
