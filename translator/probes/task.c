// SPDX-License-Identifier: GPL-2.0-or-later
/* kernel.syscall(), and what happens to processes: .begin, .end, .thread and .syscall. */
#include "translator/probes/abi.h"
#include "translator/probes/place.h"

static const struct fetch *call(struct probes *probes, const char *builtin)
{
	return fetch_call(probes, builtin, NULL, NULL);
}

static const struct fetch *call_with(struct probes *probes, const char *builtin, s64 argument)
{
	return fetch_call(probes, builtin, fetch_constant(probes, argument), NULL);
}

static void add_long(struct probe_scope *scope, const char *name, enum variable_role role,
		     const struct fetch *fetch)
{
	struct probes *probes = scope->probes;

	scope_add(scope,
		  (struct variable){ .name = name,
				     .role = role,
				     .type = long_type(probes),
				     .location = location_whole(probes, PART_COMPUTED, fetch) });
}

static void load_syscall_arguments(struct probe_scope *scope)
{
	static const char *const names[] = { "arg1", "arg2", "arg3", "arg4", "arg5", "arg6" };
	struct probes *probes = scope->probes;
	const struct abi *abi = kernel_abi(probes);
	const u8 *wide = abi->syscall_arguments, *narrow = abi->syscall_arguments_32bit;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct fetch *number = fetch_constant(probes, wide[i]);

		/* Only the tracepoints see the calls of 32-bit programs. */
		if (!scope->is_ftrace && narrow[i] != wide[i])
			number = fetch_binary(probes, FETCH_ADD,
					      fetch_with(probes, FETCH_MULTIPLY,
							 call(probes, "is_32bit"),
							 narrow[i] - wide[i]),
					      number);
		add_long(scope, names[i], ROLE_PARAMETER,
			 fetch_call(probes, "user_register", number, NULL));
	}
}

static void load_syscall_result(struct probe_scope *scope)
{
	add_long(scope, "return", ROLE_RESULT,
		 fetch_register(scope->probes, kernel_abi(scope->probes)->result));
}

/*
 * One system call is probed at its own function: the others then cost nothing, which they would
 * on the tracepoint that they all share, and its return can be paired with its entry.
 */
int resolve_syscall(struct query *query)
{
	struct probes *probes = query->probes;
	struct binary *kernel = query->binary;
	const char *wanted = query_find(query, "syscall")->string;
	const char *name =
		arena_printf(&probes->arena, "%s%s", kernel_abi(probes)->syscall_prefix, wanted);
	int err = binary_load_symbols(kernel, query->error);

	if (err)
		return err;

	bool is_return = query_find(query, "return");
	enum tc_site_kind kind = is_return ? TC_SITE_KERNEL_RETURN : TC_SITE_KERNEL_ENTRY;
	struct symbol_range range = symbols_named(&kernel->symbols, name);
	if (range.count != 1 || site_refusal(kernel, kind, range.items->address, range.items))
		return error_set(query->error, -ENOENT, "this kernel has no system call '%s'",
				 wanted);

	struct probe_scope *scope = scope_new(probes, kernel, load_syscall_arguments);
	scope->is_ftrace = scope->is_in_syscall = true;
	if (is_return) {
		struct probe_scope *entry = scope;

		scope = scope_new(probes, kernel, load_syscall_result);
		scope->is_return = scope->is_in_syscall = true;
		scope->entry = entry;
	}
	query_place(query, query_add(query, kind, query_text(query, NULL, NULL), name, scope),
		    range.items->address, range.items);
	return 0;
}

static void load_traced_entry(struct probe_scope *scope)
{
	add_long(scope, "syscall", ROLE_PARAMETER, call_with(scope->probes, "trace_argument", 1));
	load_syscall_arguments(scope);
}

static void load_traced_exit(struct probe_scope *scope)
{
	struct probes *probes = scope->probes;
	const struct fetch *number = fetch_member(probes, call_with(probes, "trace_argument", 0),
						  "pt_regs", kernel_abi(probes)->syscall_number);

	if (number)
		add_long(scope, "syscall", ROLE_PARAMETER, number);
	add_long(scope, "return", ROLE_RESULT, call_with(probes, "trace_argument", 1));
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
		VEC_PUSH_IN(&query->probes->arena, &query->matches->found, *match);
	}
	return err;
}

int resolve_task_syscall(struct query *query)
{
	bool is_return = query_find(query, "return");
	struct probe_scope *scope =
		scope_new(query->probes, NULL, is_return ? load_traced_exit : load_traced_entry);

	scope->is_in_syscall = true;
	scope->is_return = is_return;
	return borrow(query, "trace", is_return ? "sys_exit" : "sys_enter", NULL, scope);
}

/* The command of -c has been forked by then, and begins when it is executed. */
static void add_census(struct query *query)
{
	struct probes *probes = query->probes;
	const struct fetch *is_no_command =
		fetch_with(probes, FETCH_XOR, call(probes, "ppid"), probes->request->client_pid);
	struct probe_match *match = query_add(query, TC_SITE_CENSUS, query_text(query, NULL, NULL),
					      "", probes_empty_scope(probes));

	if (probes->request->target_pid)
		match->guard = fetch_both(probes, is_no_command, match->guard);
}

/* A process is its first thread. It begins when it is forked, and again with each new program. */
int resolve_task_life(struct query *query)
{
	struct probes *probes = query->probes;
	struct probe_scope *scope = probes_empty_scope(probes);
	bool is_thread = query_find(query, "thread");
	const struct fetch *guard = fetch_with(
		probes, FETCH_XOR,
		fetch_binary(probes, FETCH_EQUAL, call(probes, "pid"), call(probes, "tid")),
		is_thread);

	if (query_find(query, "end"))
		return borrow(query, "function", "do_exit", guard, scope);
	if (!is_thread)
		add_census(query);
	return borrow(query, "function", "schedule_tail", guard, scope) ?:
		       is_thread					? 0 :
				   borrow(query, "trace", "sched_process_exec", NULL, scope);
}
