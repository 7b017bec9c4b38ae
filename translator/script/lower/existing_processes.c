// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A handler for the processes that were there at the start runs in none of them. Its built-ins
 * about the current task become ones about the visited task, so no other handler pays for that.
 */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"
#include "translator/script/lower/lower.h"

static void redirect(struct node *node, void *arg)
{
	struct translation *t = arg;

	if (node->kind != NODE_BUILTIN || !(tc_builtin_info(node->number)->flags & TC_CURRENT_TASK))
		return;

	bool is_name = tc_builtin_info(node->number)->result == 's';
	*node = *node_builtin(t, node->at,
			      is_name ? TC_BUILTIN_visited_name : TC_BUILTIN_visited_number,
			      node_number(t, node->at, node->number), NULL);
}

void redirect_existing_processes(struct translation *t)
{
	VEC_FOR_EACH(routine, &t->program->routines) {
		if (context_visits_processes((*routine)->context))
			node_walk((*routine)->body, redirect, t);
	}
}
