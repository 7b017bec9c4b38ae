// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/companions.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/trace/trace.h"
#include "daemon/translation/companion_service.h"
#include "translator/script/ir/limits.h"
#include "translator/script/ir/source.h"

#define BUILD_TIME_LIMIT 1800
#define UNLOAD_TIME_LIMIT 60
#define MAX_MODULE_LIST (16U << 20)

/* What the traces share. */
struct companions {
	struct job *unloading;
	bool has_leftovers;
};

/* A trace has one until its slot holds the module. Its worker uses only the fields down to files.
 */
struct pending_companion {
	enum companion_task task;
	struct buffer code;
	char *name;
	const struct trace_spec *spec;
	const script_file_list *files;

	struct trace *trace;
	struct job *job;
	bool is_loaded;
};

static struct companions *companions_of(struct trace_set *set)
{
	if (!set->companions)
		set->companions = NEW(struct companions);
	return set->companions;
}

void companions_release(struct trace_set *set)
{
	AUTO(freep) struct companions *companions = MOVE(set->companions);

	if (companions)
		job_cancel(companions->unloading);
}

void companion_set_source(struct trace *trace, const void *embedded_c, size_t size)
{
	if (!size || trace->companion)
		return;
	trace->companion = NEW(struct pending_companion);
	trace->companion->trace = trace;
	trace->companion->task = COMPANION_BUILD_AND_LOAD;
	buffer_add(&trace->companion->code, embedded_c, size);
}

void companion_set_module(struct trace *trace, const char *name, const void *module, size_t size)
{
	companion_set_source(trace, module, size);
	if (trace->companion) {
		trace->companion->task = COMPANION_LOAD;
		trace->companion->name = xstrdup(name);
	}
}

void companion_cancel(struct trace *trace)
{
	struct pending_companion *companion = MOVE(trace->companion);

	if (!companion)
		return;
	job_cancel(companion->job);
	buffer_release(&companion->code);
	free(companion->name);
	free(companion);
}

/* The translator can have had any file opened, so the name has to show that -I leads to it. */
static bool is_included(const struct trace_spec *spec, const char *name)
{
	VEC_FOR_EACH(folder, &spec->request.include_folders) {
		const char *rest = name + strlen(*folder);

		if (!strncmp(name, *folder, strlen(*folder)) && *rest == '/' &&
		    !strstr(rest, "/.") && strstr(basename(name), ".stp"))
			return true;
	}
	return false;
}

static void add_script(struct arena *arena, string_list *scripts, const char *text, size_t size)
{
	VEC_PUSH_IN(arena, scripts, source_new(arena, "", SOURCE_SCRIPT, text ?: "", size)->text);
}

static string_list scripts_of(const struct pending_companion *companion, struct arena *arena)
{
	const struct translate_request *request = &companion->spec->request;
	string_list scripts = {};

	add_script(arena, &scripts, request->script, request->script_size);
	VEC_FOR_EACH(text, &request->extra_scripts)
		add_script(arena, &scripts, *text, strlen(*text));
	VEC_FOR_EACH(entry, companion->files) {
		const struct script_file *file = *entry;
		AUTO(buffer_release) struct buffer text = {};

		/* With no client, nobody vouches for what the file holds by now. */
		if (!companion->spec->origin.has_client && !file_is_root_only(file->fd))
			continue;
		if (is_included(companion->spec, file->name) && !lseek(file->fd, 0, SEEK_SET) &&
		    !buffer_read_fd(&text, file->fd, MAX_SOURCE_SIZE))
			add_script(arena, &scripts, text.data, text.size);
	}
	return scripts;
}

/*
 * The translator reads ELF files that any user may have written, and so may have been taken over.
 * Nothing is compiled on its word: the code must stand in what root gave us.
 */
static int check_source(const struct pending_companion *companion, struct error *error)
{
	const struct buffer *code = &companion->code;
	AUTO(arena_release) struct arena arena = {};
	string_list scripts = scripts_of(companion, &arena);
	struct embedded_c c;
	int err = embedded_c_parse(&arena, code->data, code->size, &c, error);
	const struct c_piece *unknown = err ? NULL : embedded_c_find_foreign_piece(&c, &scripts);

	if (unknown)
		return error_set(error, -EPERM,
				 "%s:%u: this C is not written out in the script or in a -I file",
				 unknown->file, unknown->line);
	return err;
}

/* In a worker. */
static int ask_for_loading(void *arg, struct worker *worker, struct error *error)
{
	const struct pending_companion *companion = arg;
	const struct companion_request request = {
		.task = companion->task,
		.code = companion->code.data,
		.code_size = companion->code.size,
		.name = companion->name,
		.defines = companion->spec->request.defines,
		.options = companion->spec->options.kbuild,
	};
	AUTO(buffer_release) struct buffer reply = {};

	if (!companion->spec->request.guru)
		return error_set(error, -EPERM, "it needs guru mode (-g)");

	int err = request.task == COMPANION_BUILD_AND_LOAD ? check_source(companion, error) : 0;
	if (!err)
		err = companion_service_ask(&request, &reply, error);
	return err ?: worker_give_bytes(reply.data, reply.size, error);
}

static int read_reply(const struct job_result *result, struct arena *arena,
		      struct companion_reply *ret, struct error *error)
{
	struct iovec bytes;

	if (result->code || job_map_result(result->fd, &bytes))
		return error_set(error, -EIO, "%s", result->code ? result->message : "no result");

	int err = companion_reply_parse(arena, bytes.iov_base, bytes.iov_len, ret, error);
	munmap(bytes.iov_base, bytes.iov_len);
	return err;
}

static void on_loaded(void *arg, struct job_result *result)
{
	struct pending_companion *companion = arg;
	struct trace *trace = companion->trace;
	AUTO(arena_release) struct arena arena = {};
	struct companion_reply reply = {};
	struct error error;

	companion->job = NULL;
	trace_wake(trace);
	if (read_reply(result, &arena, &reply, &error)) {
		trace_mark_transient(trace, result->is_transient);
		return trace_fail(trace, "cannot load the embedded C: %s", error.message);
	}

	companion->is_loaded = *reply.name;
	free(MOVE_OUT(companion->name, xstrdup(reply.name)));
	trace_log_diagnostics(trace, reply.diagnostics, !companion->is_loaded);
	if (!companion->is_loaded || !trace->spec->request.no_warnings ||
	    trace->spec->options.kbuild.keep_folder)
		trace_pass_diagnostics(trace, reply.diagnostics);
	if (!companion->is_loaded)
		trace_fail_silently(trace);
}

bool companion_is_ready(struct trace *trace)
{
	static const struct job_type type = { "tracectl-c", ask_for_loading, NULL, on_loaded };
	struct pending_companion *companion = trace->companion;
	struct trace_set *set = trace->set;

	if (!companion || companion->is_loaded)
		return true;
	if (companion->job || companions_of(set)->unloading)
		return false;
	companion->spec = trace->spec;
	companion->files = &trace->files;
	companion->job = job_submit(set->workers, &type, companion, JOB_URGENT, BUILD_TIME_LIMIT);
	VEC_FOR_EACH(file, &trace->files)
		if ((*file)->fd >= 0 && is_included(trace->spec, (*file)->name))
			job_lend_fd(companion->job, (*file)->fd);
	return false;
}

int companion_give_to_slot(struct trace *trace, struct error *error)
{
	struct trace_set *set = trace->set;

	if (!trace->companion)
		return 0;

	int err = module_slot_set_companion(set->module, trace->slot.id, trace->companion->name);
	if (err)
		error_set(error, err, "the module refuses the embedded C: %s",
			  module_reason(set->module));
	companion_cancel(trace);
	if (companions_of(set)->has_leftovers)
		companions_unload_unused(set);
	return err;
}

static int ask_for_unloading(void *arg, struct worker *worker, struct error *error)
{
	const struct companion_request request = { .task = COMPANION_UNLOAD_UNUSED };
	AUTO(buffer_release) struct buffer reply = {};

	return companion_service_ask(&request, &reply, error);
}

static void on_unloaded(void *arg, struct job_result *result)
{
	struct trace_set *set = arg;
	struct trace *trace;

	companions_of(set)->unloading = NULL;
	if (result->code)
		log_warning("Cannot unload embedded C: %s", result->message);
	if (companions_of(set)->has_leftovers)
		companions_unload_unused(set);
	TAILQ_FOREACH(trace, &set->traces, link)
		if (trace->companion)
			trace_wake(trace);
}

/* Between its loading and its slot, nothing holds a companion. */
static bool is_any_on_its_way(const struct trace_set *set)
{
	const struct trace *trace;

	TAILQ_FOREACH(trace, &set->traces, link)
		if (trace->companion && (trace->companion->job || trace->companion->is_loaded))
			return true;
	return false;
}

static bool is_any_loaded(void)
{
	AUTO(closep) int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer list = {};

	buffer_read_fd(&list, fd, MAX_MODULE_LIST);
	return strstr(buffer_text(&list), TC_COMPANION_PREFIX);
}

void companions_unload_unused(struct trace_set *set)
{
	static const struct job_type type = { "tracectl-c", ask_for_unloading, NULL, on_unloaded };
	struct companions *companions = companions_of(set);

	companions->has_leftovers = is_any_loaded();
	if (!companions->has_leftovers || companions->unloading || is_any_on_its_way(set))
		return;
	companions->has_leftovers = false;
	companions->unloading = job_submit(set->workers, &type, set, JOB_URGENT, UNLOAD_TIME_LIMIT);
}
