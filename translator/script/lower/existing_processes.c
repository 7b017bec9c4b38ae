// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A handler for the processes that were there at the start runs in none of them. Its built-ins
 * about the current task become ones about the visited task, so no other handler pays for that.
 */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"
#include "translator/script/lower/lower.h"

/* The first lines of host.def. One that is appended there has to be named here. */
static bool asks_about_task(u32 builtin)
{
	return builtin <= TC_BUILTIN_task_current;
}

static void redirect(struct node *node, void *arg)
{
	struct translation *t = arg;

	if (node->kind != NODE_BUILTIN || !asks_about_task(node->number))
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
