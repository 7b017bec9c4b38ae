// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/companions.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/translation/companion_service.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/trace/trace.h"
#include "translator/script/ir/limits.h"
#include "translator/script/ir/source.h"

#define BUILD_TIME_LIMIT 1800
#define UNLOAD_TIME_LIMIT 60
#define MAX_MODULE_LIST (16U << 20)

/* A trace has one until its slot holds the module. */
struct pending_companion {
	enum companion_task task;
	struct buffer code;
	const char *name;
	struct job *job;
	bool is_loaded;
};

void companion_set_source(struct trace *trace, const void *embedded_c, size_t size)
{
	if (!size || trace->companion)
		return;
	trace->companion = NEW(struct pending_companion);
	trace->companion->task = COMPANION_BUILD_AND_LOAD;
	buffer_add(&trace->companion->code, embedded_c, size);
}

void companion_set_module(struct trace *trace, const char *name, const void *module, size_t size)
{
	companion_set_source(trace, module, size);
	if (trace->companion) {
		trace->companion->task = COMPANION_LOAD;
		trace->companion->name = arena_strdup(&trace->arena, name);
	}
}

void companion_cancel(struct trace *trace)
{
	struct pending_companion *companion = MOVE(trace->companion);

	if (!companion)
		return;
	job_cancel(companion->job);
	buffer_release(&companion->code);
	free(companion);
}

/* The translator can have had any file opened, so the name has to show that -I leads to it. */
static bool is_included(const struct trace *trace, const char *name)
{
	VEC_FOR_EACH(folder, &trace->request.include_folders) {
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

static string_list scripts_of(const struct trace *trace, struct arena *arena)
{
	const struct translate_request *request = &trace->request;
	string_list scripts = {};

	add_script(arena, &scripts, request->script, request->script_size);
	VEC_FOR_EACH(text, &request->extra_scripts)
		add_script(arena, &scripts, *text, strlen(*text));
	VEC_FOR_EACH(entry, &trace->files) {
		const struct script_file *file = *entry;
		AUTO(buffer_release) struct buffer text = {};

		/* With no client, nobody vouches for what the file holds by now. */
		if (trace->has_no_client && !file_is_root_only(file->fd))
			continue;
		if (is_included(trace, file->name) && !lseek(file->fd, 0, SEEK_SET) &&
		    !buffer_read_fd(&text, file->fd, MAX_SOURCE_SIZE))
			add_script(arena, &scripts, text.data, text.size);
	}
	return scripts;
}

/*
 * The translator reads ELF files that any user may have written, and so may have been taken over.
 * Nothing is compiled on its word: the code must stand in what root gave us.
 */
static int check_source(const struct trace *trace, struct error *error)
{
	const struct buffer *code = &trace->companion->code;
	AUTO(arena_release) struct arena arena = {};
	string_list scripts = scripts_of(trace, &arena);
	struct embedded_c c;
	int err = embedded_c_parse(&arena, code->data, code->size, &c, error);
	const struct c_piece *stranger = err ? NULL : embedded_c_find_foreign_piece(&c, &scripts);

	if (stranger)
		return error_set(error, -EPERM,
				 "%s:%u: this C is not written out in the script or in a -I file",
				 stranger->file, stranger->line);
	return err;
}

/* In a worker. */
static int ask_for_loading(void *arg, struct worker *worker, struct error *error)
{
	const struct trace *trace = arg;
	const struct pending_companion *companion = trace->companion;
	const struct companion_request request = {
		.task = companion->task,
		.code = companion->code.data,
		.code_size = companion->code.size,
		.name = companion->name,
		.defines = trace->request.defines,
		.options = trace->options.kbuild,
	};
	AUTO(buffer_release) struct buffer reply = {};

	if (!trace->request.guru)
		return error_set(error, -EPERM, "it needs guru mode (-g)");

	int err = request.task == COMPANION_BUILD_AND_LOAD ? check_source(trace, error) : 0;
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
	struct trace *trace = arg;
	struct companion_reply reply = {};
	struct error error;

	trace->companion->job = NULL;
	trace_wake(trace);
	if (read_reply(result, &trace->arena, &reply, &error)) {
		trace->failure_is_transient = result->is_transient;
		return trace_fail(trace, "cannot load the embedded C: %s", error.message);
	}

	if (trace->has_no_client)
		host_files_take_diagnostics(trace, reply.diagnostics, !*reply.name);
	if (!*reply.name || !trace->request.no_warnings || trace->options.kbuild.keep_folder)
		trace_pass_diagnostics(trace, reply.diagnostics);
	trace->companion->name = reply.name;
	trace->companion->is_loaded = *reply.name;
	if (!*reply.name) {
		trace->has_failed = true;
		trace_stop(trace, false);
	}
}

bool companion_is_ready(struct trace *trace)
{
	static const struct job_type type = { "tracectl-c", ask_for_loading, NULL, on_loaded };
	struct pending_companion *companion = trace->companion;
	struct manager *manager = trace->manager;

	if (!companion || companion->is_loaded)
		return true;
	if (companion->job || manager->companions.unloading)
		return false;
	companion->job = job_submit(&manager->workers, &type, trace, JOB_URGENT, BUILD_TIME_LIMIT);
	VEC_FOR_EACH(file, &trace->files)
		if ((*file)->fd >= 0 && is_included(trace, (*file)->name))
			job_lend_fd(companion->job, (*file)->fd);
	return false;
}

int companion_give_to_slot(struct trace *trace, struct error *error)
{
	struct manager *manager = trace->manager;

	if (!trace->companion)
		return 0;

	int err =
		module_slot_set_companion(manager->module, trace->slot.id, trace->companion->name);
	if (err)
		error_set(error, err, "the module refuses the embedded C: %s",
			  module_reason(manager->module));
	companion_cancel(trace);
	if (manager->companions.has_leftovers)
		companions_unload_unused(manager);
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
	struct manager *manager = arg;
	struct trace *trace;

	manager->companions.unloading = NULL;
	if (result->code)
		log_warning("Cannot unload embedded C: %s", result->message);
	if (manager->companions.has_leftovers)
		companions_unload_unused(manager);
	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace->companion)
			trace_wake(trace);
}

/* Between its loading and its slot, nothing holds a companion. */
static bool is_any_on_its_way(const struct manager *manager)
{
	const struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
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

void companions_unload_unused(struct manager *manager)
{
	static const struct job_type type = { "tracectl-c", ask_for_unloading, NULL, on_unloaded };
	struct companions *companions = &manager->companions;

	companions->has_leftovers = is_any_loaded();
	if (!companions->has_leftovers || companions->unloading || is_any_on_its_way(manager))
		return;
	companions->has_leftovers = false;
	companions->unloading =
		job_submit(&manager->workers, &type, manager, JOB_URGENT, UNLOAD_TIME_LIMIT);
}
