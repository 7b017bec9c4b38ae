// SPDX-License-Identifier: GPL-2.0-or-later
/* The components that say in which objects to look: kernel, module(), process() and library(). */
#include "translator/probes/binary/container.h"
#include "translator/probes/query/query.h"

#define OWN_MODULE "tracectl"

static int resolve_in(struct query *query, resolver *resolve, struct binary *binary,
		      const char *prefix_text)
{
	query->binary = binary;
	query->prefix_text = prefix_text;

	size_t first = query->matches->found.count;
	int err = resolve(query);
	warn_of_moved_code(query, first);
	return err;
}

/* The outcome of a search in several objects, the last of which gave err. */
static int conclude(struct query *query, int err, size_t searched, const char *objects)
{
	if (query->matches->found.count)
		return 0;
	if (err == -EINVAL || searched == 1)
		return err;
	query->matches->suggestions.count = 0;
	return error_set(query->error, -ENOENT, "nothing matches in any of the %zu %s", searched,
			 objects);
}

int for_kernel(struct query *query, resolver *resolve)
{
	return resolve_in(query, resolve, kernel_binary(query->probes), query->components[0].name);
}

static int resolve_in_module(struct query *query, resolver *resolve, const char *name)
{
	struct binary *module;

	if (!strcmp(module_name(query->probes, name), OWN_MODULE))
		return error_set(query->error, -ENOENT, "tracectl's own module cannot be probed");

	int err = module_binary(query->probes, name, &module, query->error);
	if (err)
		return err;
	return resolve_in(query, resolve, module,
			  arena_printf(&query->probes->arena, "%smodule(\"%s\")",
				       query_find(query, "kprobe") ? "kprobe." : "", module->path));
}

static int await_module(struct query *query, const char *name)
{
	struct probes *probes = query->probes;
	string_list installed = modules_installed(probes, "*");
	struct nearest nearest = { .wanted = name };

	if (module_is_built_in(probes, name))
		return error_set(query->error, -ENOENT,
				 "'%s' is built into this kernel; use kernel instead of module()",
				 name);
	VEC_FOR_EACH(candidate, &installed)
		nearest_offer(&nearest, *candidate);
	query_suggest(query, "module", nearest.best);
	query->matches->awaited = scope_of_unknown_function(
		probes, query_find(query, "return"),
		arena_printf(&probes->arena, "module '%s' is not installed", name));
	return error_set(query->error, -ENOENT, "module '%s' is neither loaded nor installed",
			 name);
}

int for_modules(struct query *query, resolver *resolve)
{
	struct probes *probes = query->probes;
	const char *given = query_find(query, "module")->string;
	const char *name = module_name(probes, given);
	struct binary *module;
	int err = 0;

	query->matches->module_pattern = name;
	if (!is_glob(name)) {
		if (!strchr(given, '/') && strcmp(name, OWN_MODULE) != 0 &&
		    module_binary(probes, name, &module, NULL))
			return await_module(query, name);
		if (strchr(given, '/') && !module_binary(probes, given, &module, NULL))
			query->matches->module_pattern = module->path;
		return resolve_in_module(query, resolve, given);
	}

	/* The others are looked at when they come. */
	string_list names = modules_loaded(probes, name);
	if (!names.count)
		names = modules_installed(probes, name);
	if (!names.count)
		return await_module(query, name);
	VEC_FOR_EACH(each, &names)
		err = resolve_in_module(query, resolve, *each);
	return conclude(query, err, names.count, "modules that were searched");
}

/* Passes on err, the failure to find a file by this name. */
static int note_if_absent(struct query *query, const char *name, int err)
{
	AUTO(closep)
	int fd = strchr(name, '/') ? opener_open(query->probes->host->opener, name) : -ENOENT;

	query->matches->lacks_file = fd == -ENOENT;
	return err;
}

static int resolve_in_libraries(struct query *query, resolver *resolve, struct binary *program,
				const char *name, const char *prefix_text)
{
	const char *pattern = query_find(query, "library")->string;
	/* The command of -c has not run yet, and that of -x may only start the program. */
	bool is_running = !query->with_descendants ||
			  process_runs(filesystem_process(query->probes), program);
	binary_list libraries = program_libraries(program, is_running ? query->pid : 0, pattern);
	int err = 0;

	if (!libraries.count && strchr(pattern, '/'))
		note_if_absent(query, pattern, 0);
	if (!libraries.count)
		return error_set(query->error, -ENOENT,
				 "%s needs no library that matches '%s'; give its full path",
				 program->path, pattern);
	/* A uprobe fires in every process that maps the library. */
	if (!query->pid || query->with_descendants)
		query->guard = fetch_runs_program(program, name);
	VEC_FOR_EACH(library, &libraries) {
		err = resolve_in(query, resolve, *library,
				 arena_printf(&query->probes->arena, "%s.library(\"%s\")",
					      prefix_text, (*library)->path));
	}
	return conclude(query, err, libraries.count, "libraries");
}

static int resolve_in_program(struct query *query, resolver *resolve, const char *name)
{
	struct arena *arena = &query->probes->arena;
	struct binary *program;
	int err = program_binary(query->probes, name, &program, query->error);

	if (err)
		return note_if_absent(query, name, err);

	const char *text = query->components[0].argument == POINT_NUMBER ?
				   arena_printf(arena, "process(%u)", query->pid) :
				   arena_printf(arena, "process(\"%s\")", program->path);
	if (query_find(query, "library"))
		return resolve_in_libraries(query, resolve, program, name, text);
	return resolve_in(query, resolve, program, text);
}

int for_processes(struct query *query, resolver *resolve)
{
	const struct translate_request *request = query->probes->request;
	const struct point_component *process = &query->components[0];
	int err = 0;

	if (process->argument == POINT_NUMBER) {
		if (process->number < 1 || process->number > INT_MAX)
			return error_set(query->error, -EINVAL, "%lld is not a process id",
					 process->number);
		query->pid = process->number;
		return resolve_in_program(
			query, resolve,
			arena_printf(&query->probes->arena, "/proc/%u/exe", query->pid));
	}

	query->pid = request->target_pid;
	query->with_descendants = request->target_pid;
	if (process->argument == POINT_BARE) {
		if (!request->target_path)
			return error_set(
				query->error, -EINVAL,
				"'process' needs a path or a process id, unless -c or -x is given");
		return resolve_in_program(query, resolve, request->target_path);
	}
	if (!is_glob(process->string))
		return resolve_in_program(query, resolve, process->string);

	string_list paths = program_glob(query->probes, process->string);
	query->matches->lacks_file = !paths.count;
	if (!paths.count)
		return error_set(query->error, -ENOENT, "no file matches %s", process->string);
	VEC_FOR_EACH(path, &paths)
		err = resolve_in_program(query, resolve, *path);
	return conclude(query, err, paths.count, "files");
}

static int resolve_for_program(struct query *query, resolver *resolve, const struct fetch *guard,
			       const char *name)
{
	struct binary *program;
	int err = program_binary(query->probes, name, &program, query->error);

	if (err)
		return err;
	query->guard = fetch_both(query->probes, fetch_runs_program(program, name), guard);
	return resolve_in(query, resolve, NULL,
			  arena_printf(&query->probes->arena, "process(\"%s\")", program->path));
}

static int resolve_for_process(struct query *query, resolver *resolve, s64 number)
{
	struct probes *probes = query->probes;
	const struct translate_host *host = probes->host;
	s64 pid = host->host_pid ? host->host_pid(host->arg, number) : number;

	if (host->host_pid && (!pid || number != (u32)number))
		return error_set(query->error, -ENOENT, "there is no process %lld", number);
	query->guard = fetch_with(probes, FETCH_EQUAL, fetch_call(probes, "pid", NULL, NULL), pid);
	return resolve(query);
}

int for_tasks(struct query *query, resolver *resolve)
{
	struct probes *probes = query->probes;
	const struct point_component *process = &query->components[0];
	int err = binary_load_btf(kernel_binary(probes), query->error);

	if (err)
		return err;
	if (process->argument == POINT_NUMBER)
		return resolve_for_process(query, resolve, process->number);

	const struct fetch *guard = fetch_is_traced(probes);
	if (process->argument == POINT_BARE) {
		/* Kernel threads have no memory of their own. */
		query->guard = probes->request->target_pid ?
				       guard :
				       fetch_both(probes, fetch_current(probes, "mm"), guard);
		return resolve(query);
	}

	string_list paths = program_glob(probes, process->string);
	VEC_FOR_EACH(path, &paths)
		err = resolve_for_program(query, resolve, guard, *path);
	return conclude(query, err, paths.count, "files");
}
