// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts each site's guard in front of its handler. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"
#include "translator/script/lower/lower.h"

static s64 count_operands(const struct fetch *fetch)
{
	if (!fetch)
		return 0;
	if (fetch->kind == FETCH_OPERAND)
		return fetch->number + 1;

	s64 left = count_operands(fetch->left), right = count_operands(fetch->right);
	return left > right ? left : right;
}

/* When a function has returned, its return address is already the first frame. */
static struct node *return_address(struct translation *t, const struct routine *handler, s64 depth)
{
	enum tc_site_kind kind = (handler->returns ?: handler)->context->site_kind;
	bool is_user = kind == TC_SITE_USER_ADDRESS || kind == TC_SITE_USER_RETURN;
	bool has_returned =
		!handler->returns && (kind == TC_SITE_USER_RETURN || kind == TC_SITE_KERNEL_RETURN);
	struct node *stack =
		node_builtin(t, handler->at,
			     is_user ? TC_BUILTIN_user_stack : TC_BUILTIN_kernel_stack, NULL, NULL);

	stack->type = TYPE_STRING;
	t->program->uses_stacks = true;
	return node_builtin(t, handler->at, TC_BUILTIN_stack_address, stack,
			    node_number(t, handler->at, depth + !has_returned));
}

static struct node *expand_guard(struct translation *t, const struct routine *handler)
{
	struct node *lets[PROBE_MAX_CALLERS], *operands[PROBE_MAX_CALLERS];
	s64 count = count_operands(handler->guard);

	for (s64 i = 0; i < count; i++) {
		lets[i] = node_let(t, handler->at, "__caller", return_address(t, handler, i));
		operands[i] = node_variable(t, handler->at, lets[i]->variable, 0);
	}

	struct node *guard = expand_fetch(t, handler->at, handler->guard, operands);
	while (count-- > 0) {
		lets[count]->children[1] = guard;
		lets[count]->type = TYPE_LONG;
		guard = lets[count];
	}
	return guard;
}

void add_guards(struct translation *t)
{
	VEC_FOR_EACH(item, &t->program->routines) {
		struct routine *handler = *item;

		if (handler->guard)
			handler->body =
				NODE(t, NODE_BLOCK, handler->at,
				     node_filter(t, expand_guard(t, handler)), handler->body);
	}
}
