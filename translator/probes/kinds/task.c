// SPDX-License-Identifier: GPL-2.0-or-later
/* What happens to processes: .begin, .end, .thread and .syscall. */
#include "translator/probes/kinds/kind.h"
#include "translator/probes/kinds/resolve.h"
#include "translator/probes/kinds/syscall.h"

static const struct fetch *call(struct probes *probes, const char *builtin)
{
	return fetch_call(probes, builtin, NULL, NULL);
}

/* Adds kernel.FAMILY("NAME") under the query's own name, with its guard and another, if any. */
static int borrow(struct query *query, const char *family, const char *name,
		  const struct fetch *guard, struct probe_scope *scope)
{
	const struct point_component point[] = { { .name = "kernel" },
						 { family, POINT_STRING, name, 0 },
						 { .name = "call" } };
	struct probe_matches matches;
	int err = probes_resolve(query->probes, point, strcmp(family, "function") ? 2 : 3, &matches,
				 query->error);

	VEC_FOR_EACH(match, &matches.found) {
		match->site.texts[TC_TEXT_POINT] = query_text(query, NULL, NULL);
		match->site.texts[TC_TEXT_NAME] = match->site.texts[TC_TEXT_POINT];
		match->guard = fetch_both(query->probes, guard, query->guard);
		match->scope = scope;
		match->shows_pc = false;
		VEC_PUSH_IN(&query->probes->arena, &query->matches->found, *match);
	}
	return err;
}

static int resolve_task_syscall(struct query *query)
{
	bool is_return = query_find(query, "return");
	struct probe_scope *scope = scope_of_any_syscall(query->probes, is_return);

	scope->has_user_registers = true;
	return borrow(query, "trace", is_return ? "sys_exit" : "sys_enter", NULL, scope);
}

/* The command of -c has been forked by then, and begins when it is executed. */
static void add_existing_processes(struct query *query)
{
	struct probes *probes = query->probes;
	const struct fetch *is_no_command =
		fetch_with(probes, FETCH_XOR, call(probes, "ppid"), probes->request->client_pid);
	struct probe_match *match =
		query_add(query, TC_SITE_EXISTING_PROCESSES, query_text(query, NULL, NULL), "",
			  probes_empty_scope(probes));

	if (probes->request->target_pid)
		match->guard = fetch_both(probes, is_no_command, match->guard);
}

/* A process is its first thread. It begins when it is forked, and again with each new program. */
static int resolve_task_life(struct query *query)
{
	struct probes *probes = query->probes;
	struct probe_scope *scope = scope_new(probes, NULL, NULL);
	bool is_thread = query_find(query, "thread");
	const struct fetch *guard = fetch_with(
		probes, FETCH_XOR,
		fetch_binary(probes, FETCH_EQUAL, call(probes, "pid"), call(probes, "tid")),
		is_thread);

	scope->has_user_registers = true;
	if (query_find(query, "end"))
		return borrow(query, "function", "do_exit", guard, scope);
	if (!is_thread)
		add_existing_processes(query);
	return borrow(query, "function", "schedule_tail", guard, scope) ?:
		       is_thread					? 0 :
				   borrow(query, "trace", "sched_process_exec", NULL, scope);
}

const struct point_shape task_shapes[] = {
	{ PREFIX_TASKS, "syscall", resolve_task_syscall },
	{ PREFIX_TASKS, "syscall.return", resolve_task_syscall },
	{ PREFIX_TASKS, "begin", resolve_task_life },
	{ PREFIX_TASKS, "end", resolve_task_life },
	{ PREFIX_TASKS, "thread.begin", resolve_task_life },
	{ PREFIX_TASKS, "thread.end", resolve_task_life },
	{ 0 },
};
