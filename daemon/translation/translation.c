// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a trace's translations. The first asks the client for each file. Later ones, for a module
 * or a program that has changed, do without it: they get the files that were kept, and a
 * privileged worker opens the others again.
 */
#include "base/files.h"
#include "daemon/translation/translation_worker.h"

#include <sys/mman.h>

#include "base/pids.h"
#include "lib/config/folders.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/translation/debug_files.h"
#include "daemon/translation/prebuilt.h"

#define TIME_LIMIT 600
#define MAX_FILES 16384
#define MAX_RETRANSLATIONS 4

struct translation {
	struct job *job;
	u64 began_ns;
	char *asked; /* the name that the client is opening */
	struct debug_files debug_files;
};

struct script_file *trace_find_file(const struct trace *trace, const char *name)
{
	VEC_FOR_EACH(file, &trace->files)
		if (!strcmp((*file)->name, name))
			return *file;
	return NULL;
}

void trace_close_spare_files(struct trace *trace)
{
	VEC_FOR_EACH(entry, &trace->files) {
		struct script_file *file = *entry;

		if (file->fd >= 0 && !has_suffix(file->name, ".stp") &&
		    !has_suffix(file->name, ".stpm") &&
		    bundle_find_target(trace->bundle, TARGET_FILE, file->name) == BUNDLE_NO_TARGET)
			close(MOVE_FD(file->fd));
	}
}

static const char *absolute_path(struct arena *arena, const char *name, int fd)
{
	AUTO(freep) char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	/* A path through /proc/PID means nothing once that process has gone. */
	bool is_lasting = *name == '/' && strncmp(name, "/proc/", strlen("/proc/")) != 0;
	ssize_t length = is_lasting ? -1 : readlink(link, path, sizeof(path));

	return length > 0 ? arena_strndup(arena, path, length) : name;
}

void translation_file_opened(struct trace *trace, int fd)
{
	struct translation *translation = trace->translation;
	AUTO(freep) char *name = translation ? MOVE(translation->asked) : NULL;

	if (!name) {
		closep(&fd);
		return;
	}
	job_reply_open(translation->job, fd);
	if (fd < 0 || trace_note_pidfd(trace, name, fd)) {
		closep(&fd);
		return;
	}

	/* A trace that is attached again knows the path already. */
	struct script_file *file = trace_find_file(trace, name);
	if (file) {
		file->fd = fd;
		return;
	}
	file = ARENA_NEW(&trace->arena, struct script_file);
	file->name = arena_strdup(&trace->arena, name);
	file->path = absolute_path(&trace->arena, file->name, fd);
	file->fd = fd;
	VEC_PUSH_IN(&trace->arena, &trace->files, file);
}

static int open_known_file(void *path)
{
	return host_open(path);
}

static int open_other_file(void *path)
{
	int fd = host_open(path);

	return fd < 0 || file_is_elf(fd) ? fd : -EACCES;
}

static int open_file_of_process(void *path)
{
	int fd = opener_open(&direct_opener, path);

	return fd < 0 || file_is_elf(fd) ? fd : -EACCES;
}

/* NULL unless the name is below the folder of the target or the process that is being examined. */
static char *path_of_viewer(const struct trace *trace, const char *name, bool is_kept)
{
	const char *rest;
	u32 pid = pid_in_path(name, &rest);

	if (!pid || !trace->bundle)
		return NULL;
	if (pid == descendants_examined(trace))
		return xstrdup(name);
	if (pid == trace->request.target_pid && !is_kept)
		return xasprintf("/proc/%u/%s", trace_host_pid(trace, pid), rest);
	return NULL;
}

static void open_for_worker(void *arg, struct job *job, const char *name)
{
	struct trace *trace = arg;
	const struct script_file *file = trace_find_file(trace, name);
	char *viewed = path_of_viewer(trace, name, file && file->fd >= 0);

	if (viewed) {
		job_broker_open(job, open_file_of_process, viewed);
	} else if (file && file->fd >= 0) {
		/* Only one worker at a time has the file, and it may have read from it before. */
		lseek(file->fd, 0, SEEK_SET);
		job_reply_open(job, file->fd);
	} else if (trace->bundle && file) {
		job_broker_open(job, open_known_file, xstrdup(file->path));
	} else if (trace->bundle && *name == '/') {
		job_broker_open(job, open_other_file, xstrdup(name));
	} else if (trace->bundle || trace->files.count >= MAX_FILES) {
		job_reply_open(job, trace->bundle ? -ENOENT : -EMFILE);
	} else {
		trace->translation->asked = xstrdup(name);
		if (trace->has_no_client)
			host_files_open(trace, name);
		else
			stream_send(trace->stream, STREAM_OPEN, 0, name, strlen(name));
	}
}

/* bundle stays NULL if the translator made none. */
static int read_outcome(const struct job_result *result, struct arena *arena,
			struct translation_outcome *outcome, struct bundle **bundle,
			struct error *error)
{
	struct iovec bytes;

	if (result->code)
		return error_set(error, result->code, "%s", result->message);
	if (job_map_result(result->fd, &bytes))
		return error_set(error, -EBADMSG, "the worker gave no result");

	struct wire wire = wire_reader(arena, bytes.iov_base, bytes.iov_len);
	wire_translation_outcome(&wire, outcome);
	munmap(bytes.iov_base, bytes.iov_len);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "the worker's result is damaged");
	if (outcome->has_failed || !outcome->bundle_size)
		return 0;
	return bundle_parse(outcome->bundle, outcome->bundle_size, bundle, error);
}

static void take_first(struct trace *trace, const struct translation_outcome *outcome,
		       struct bundle *bundle)
{
	if (outcome->output_size && trace->stream)
		stream_send(trace->stream, STREAM_STDOUT, 0, outcome->output, outcome->output_size);
	if (trace->has_no_client)
		host_files_take_diagnostics(trace, outcome->diagnostics, outcome->has_failed);
	trace_pass_diagnostics(trace, outcome->diagnostics);
	trace->lacks = outcome->lacks;
	trace->has_failed |= outcome->has_failed;
	if (!bundle || trace->options.check_only || trace->request.last_pass) {
		bundle_free(bundle);
		trace_stop(trace, false);
		return;
	}
	trace->bundle = bundle;
	bundle_free(MOVE(trace->prebuilt));
	companion_set_source(trace, outcome->embedded_c, outcome->embedded_c_size);
	VEC_FOR_EACH(name, &outcome->preloads)
		VEC_PUSH_IN(&trace->arena, &trace->preloads, arena_strdup(&trace->arena, *name));
}

/* Why a later translation's sites cannot go with the slot's image; or NULL. */
static char *find_mismatch(const struct trace *trace, const struct translation_outcome *outcome,
			   const struct bundle *bundle)
{
	size_t length = strlen(outcome->diagnostics);

	if (!bundle)
		return xasprintf("%s:\n%.*s",
				 trace->settings.bundle ? "the bundle no longer fits" :
				 trace->descendant	? "the script does not translate for it" :
							  "the script no longer translates",
				 (int)(length ? length - 1 : 0), outcome->diagnostics);
	if (bundle->image_size != trace->bundle->image_size ||
	    memcmp(bundle->image, trace->bundle->image, bundle->image_size) != 0)
		return xstrdup("the script needs other code for this build");
	return NULL;
}

static void take_examination(struct trace *trace, const struct translation_outcome *outcome,
			     struct bundle *bundle, const char *failure)
{
	AUTO(freep)
	char *problem = failure ? xstrdup(failure) : find_mismatch(trace, outcome, bundle);

	if (!problem && outcome->versions.count != bundle->targets.count)
		problem = xstrdup("the worker's result is damaged");
	descendants_take(trace, bundle, outcome->versions.items, problem);
	bundle_free(bundle);
}

static void take_retranslation(struct trace *trace, const struct translation_outcome *outcome,
			       struct bundle *bundle)
{
	AUTO(freep) char *mismatch = find_mismatch(trace, outcome, bundle);

	if (!bundle) {
		trace->retranslation_problem = MOVE(mismatch);
	} else if (mismatch) {
		bool is_replaced = trace->managed && managed_trace_is_outdated(trace);

		trace->retranslation_problem =
			xasprintf("%s, so it %s", mismatch,
				  is_replaced ? "starts again, with new globals" :
						"has to be attached again");
		bundle_free(bundle);
	} else {
		if (trace->retranslations.count == MAX_RETRANSLATIONS) {
			bundle_free(trace->retranslations.items[0]);
			trace->retranslations.count--;
			memmove(trace->retranslations.items, trace->retranslations.items + 1,
				sizeof(struct bundle * [MAX_RETRANSLATIONS - 1]));
		}
		VEC_PUSH_IN(&trace->arena, &trace->retranslations, bundle);
	}
}

void translation_cancel(struct trace *trace)
{
	if (!trace->translation)
		return;
	job_cancel(trace->translation->job);
	job_cancel(MOVE(trace->opening));
	debug_files_release(&trace->translation->debug_files);
	free(trace->translation->asked);
	free(MOVE(trace->translation));
}

static void submit(struct trace *trace);

static void on_translated(void *arg, struct job_result *result)
{
	struct trace *trace = arg;
	AUTO(arena_release) struct arena arena = { 0 };
	struct translation_outcome outcome = { 0 };
	struct bundle *bundle = NULL;
	struct error error;
	int err = read_outcome(result, &arena, &outcome, &bundle, &error);
	struct iovec wanted = { (void *)outcome.wanted, err ? 0 : outcome.wanted_size };

	trace->translation->job = NULL;
	if (debug_files_await(&trace->translation->debug_files, trace, wanted, outcome.has_failed,
			      submit)) {
		bundle_free(bundle);
		return;
	}

	bool lacks_download = !trace->bundle && debug_files_report(trace, wanted);
	if (!trace->descendant) {
		trace->translated_ns = trace->translation->began_ns;
		free(MOVE(trace->retranslation_problem));
	}
	translation_cancel(trace);
	if (bundle && result->is_transient)
		trace_log(
			trace, LOG_WARNING,
			"probes may be missing: some file could not be read, for want of memory or "
			"descriptors, or because of an I/O error");
	if (!trace->bundle && !bundle)
		trace->failure_is_transient =
			result->is_transient || error_is_transient(err) || lacks_download;

	if (trace->descendant)
		take_examination(trace, &outcome, bundle, err ? error.message : NULL);
	else if (trace->bundle && err)
		trace->retranslation_problem = xasprintf("cannot translate: %s", error.message);
	else if (trace->bundle)
		take_retranslation(trace, &outcome, bundle);
	else if (err)
		trace_fail(trace, "cannot translate: %s", error.message);
	else
		take_first(trace, &outcome, bundle);
	trace_wake(trace);
	timer_fire_soon(&trace->manager->kernel_modules_timer);
}

static void on_unpacked(void *arg, struct job_result *result)
{
	struct trace *trace = arg;
	struct error error;

	trace->translation->job = NULL;
	translation_cancel(trace);
	if (prebuilt_take(trace, result, &error)) {
		trace->failure_is_transient = result->is_transient;
		trace_fail(trace, "cannot use %s: %s", trace->settings.bundle, error.message);
	} else {
		translation_begin(trace);
	}
}

static void begin_unpacking(struct trace *trace)
{
	static const struct job_type type = { "tracectl-bundle", prebuilt_unpack, open_for_worker,
					      on_unpacked };
	struct manager *manager = trace->manager;

	trace->translation->job =
		job_submit(&manager->workers, &type, trace, JOB_URGENT, TIME_LIMIT);
	job_lend_fd(trace->translation->job, manager->folders.fetched);
}

static void submit(struct trace *trace)
{
	static const struct job_type type = { "tracectl-script", translate_in_worker,
					      open_for_worker, on_translated };
	struct manager *manager = trace->manager;
	struct translation *translation = trace->translation;

	translation->began_ns = now_ns();
	/* One module can make every trace translate again, so those take turns. */
	translation->job = job_submit(&manager->workers, &type, trace,
				      trace->bundle && !trace->descendant ? JOB_WANTED : JOB_URGENT,
				      TIME_LIMIT);
	if (trace->bundle)
		job_persist(translation->job);
	job_lend_fd(translation->job, manager->folders.translator_cache);
	job_lend_fd(translation->job, manager->folders.fetched);
	if (trace->options.kbuild.poison_cache && !trace->bundle)
		job_lend_fd(translation->job, manager->folders.object_cache);
}

void translation_begin(struct trace *trace)
{
	trace->translation = NEW(struct translation);
	if (trace->settings.bundle && !trace->prebuilt && !trace->bundle)
		begin_unpacking(trace);
	else
		submit(trace);
}

bool translation_repeat(struct trace *trace, u64 after_ns)
{
	if (trace->translated_ns > after_ns)
		return true;
	if (!trace->translation && !trace->descendant)
		translation_begin(trace);
	return false;
}
