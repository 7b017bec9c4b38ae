// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/translation.h"

#include <sys/mman.h>

#include "base/pids.h"
#include "base/transient.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/translation/companions.h"
#include "daemon/translation/debug_files.h"
#include "daemon/translation/host_files.h"
#include "daemon/translation/prebuilt.h"
#include "daemon/translation/translation_worker.h"

#define TIME_LIMIT 600
#define MAX_FILES 16384
#define MAX_RETRANSLATIONS 4
#define SLOW_OPENING_NS NSEC_PER_SEC

struct translation {
	struct translation_job args; /* first, since its address is the job's argument */
	struct trace *trace;

	/* While one is running. It has no job while it waits for debug files. */
	bool is_running;
	struct job *job;
	u64 began_ns;
	char *asked; /* the name that is being opened */
	struct debug_files debug_files;
	translation_done *done; /* or NULL, unless it is for a descendant */
	void *done_arg;

	/* Of the first. */
	struct host_files host_files;
	struct bundle *prebuilt; /* out of a bundle file, until its files have been checked */
	struct arena arena;
	string_list preloads;
	u32 lacks;

	struct retranslations later;
	u64 translated_ns; /* when the last one that has ended began */
};

static void on_host_file(void *translation, int fd)
{
	translation_file_opened(translation, fd);
}

struct translation *translation_new(struct trace *trace)
{
	struct translation *translation = NEW(struct translation);

	translation->trace = trace;
	translation->host_files = (struct host_files){ .workers = trace->set->workers,
						       .opened = on_host_file,
						       .arg = translation };
	return translation;
}

void translation_free(struct translation *translation)
{
	translation_cancel(translation);
	host_files_release(&translation->host_files);
	bundle_free(translation->prebuilt);
	VEC_FOR_EACH(bundle, &translation->later.bundles)
		bundle_free(*bundle);
	free(translation->later.problem);
	arena_release(&translation->arena);
	free(translation);
}

void translation_cancel(struct translation *translation)
{
	translation->is_running = false;
	translation->done = NULL;
	job_cancel(MOVE(translation->job));
	host_files_cancel(&translation->host_files);
	debug_files_release(&translation->debug_files);
	free(MOVE(translation->asked));
}

bool translation_is_running(const struct translation *translation)
{
	return translation->is_running;
}

bool translation_is_blocked(const struct translation *translation)
{
	const struct host_files *files = &translation->host_files;

	return files->job && now_ns() > files->since_ns + SLOW_OPENING_NS;
}

const string_list *translation_preloads(const struct translation *translation)
{
	return &translation->preloads;
}

u32 translation_lacks(const struct translation *translation)
{
	return translation->lacks;
}

const path_state_list *translation_host_paths(const struct translation *translation)
{
	return &translation->host_files.paths;
}

const struct retranslations *translation_results(const struct translation *translation)
{
	return &translation->later;
}

void translation_file_opened(struct translation *translation, int fd)
{
	AUTO(freep) char *name = MOVE(translation->asked);
	bool is_file = name && fd >= 0 && !trace_note_pidfd(translation->trace, name, &fd);

	if (name)
		job_reply_open(translation->job, fd);
	if (is_file)
		trace_keep_file(translation->trace, name, fd);
	else
		closep(&fd);
}

/* These three run in a privileged worker. */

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

/* The host's path for a name under /proc/PID of the target or the descendant; otherwise NULL. */
static char *path_in_process(const struct translation_job *args, const char *name, bool is_kept)
{
	const char *rest;
	u32 pid = pid_in_path(name, &rest);

	if (!pid || args->is_first)
		return NULL;
	if (pid == args->descendant_pid)
		return xstrdup(name);
	if (pid == args->spec->request.target_pid && !is_kept)
		return xasprintf("/proc/%u/%s", client_pids_to_host(args->pids, pid), rest);
	return NULL;
}

static void open_for_worker(void *arg, struct job *job, const char *name)
{
	struct translation *translation = arg;
	struct trace *trace = translation->trace;
	const struct script_file *file = script_file_find(&trace->files, name);
	char *in_process = path_in_process(&translation->args, name, file && file->fd >= 0);

	if (in_process) {
		job_broker_open(job, open_file_of_process, in_process);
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
		translation->asked = xstrdup(name);
		if (trace_has_client(trace))
			trace->owner_ops->open_file(trace->owner, name);
		else
			host_files_open(&translation->host_files, file ? file->path : name);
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

/* Each take_*() takes over the bundle, which may be NULL. */
static void take_first(struct translation *translation, const struct translation_outcome *outcome,
		       struct bundle *bundle)
{
	struct trace *trace = translation->trace;

	if (outcome->output_size)
		trace_write(trace, TRACE_STDOUT, outcome->output, outcome->output_size);
	trace_log_diagnostics(trace, outcome->diagnostics, outcome->has_failed);
	trace_pass_diagnostics(trace, outcome->diagnostics);
	translation->lacks = outcome->lacks;
	if (outcome->has_failed)
		trace_fail_silently(trace);
	if (!bundle || trace->spec->options.check_only || trace->spec->request.last_pass) {
		bundle_free(bundle);
		trace_stop(trace, false);
		return;
	}
	trace_set_bundle(trace, bundle);
	bundle_free(MOVE(translation->prebuilt));
	companion_set_source(trace, outcome->embedded_c, outcome->embedded_c_size);
	VEC_FOR_EACH(name, &outcome->preloads)
		VEC_PUSH_IN(&translation->arena, &translation->preloads,
			    arena_strdup(&translation->arena, *name));
}

/* Why a later translation's sites cannot go with the slot's image; or NULL. */
static char *find_mismatch(const struct translation *translation,
			   const struct translation_outcome *outcome, const struct bundle *bundle)
{
	const struct bundle *first = translation->trace->bundle;
	size_t length = strlen(outcome->diagnostics);

	if (!bundle)
		return xasprintf(
			"%s:\n%.*s",
			translation->args.prebuilt	 ? "the bundle no longer fits" :
			translation->args.descendant_pid ? "the script does not translate for it" :
							   "the script no longer translates",
			(int)(length ? length - 1 : 0), outcome->diagnostics);
	if (bundle->image_size != first->image_size ||
	    memcmp(bundle->image, first->image, bundle->image_size) != 0)
		return xstrdup("the script needs other code for this build");
	return NULL;
}

static void take_for_process(const struct translation *translation, translation_done *done,
			     const struct translation_outcome *outcome, struct bundle *bundle)
{
	AUTO(freep) char *problem = find_mismatch(translation, outcome, bundle);

	if (!problem && outcome->versions.count != bundle->targets.count)
		problem = xstrdup("the worker's result is damaged");
	done(translation->done_arg, bundle, outcome->versions.items, problem);
	bundle_free(bundle);
}

static void take_retranslation(struct translation *translation,
			       const struct translation_outcome *outcome, struct bundle *bundle)
{
	AUTO(freep) char *mismatch = find_mismatch(translation, outcome, bundle);
	struct retranslations *later = &translation->later;
	struct trace *trace = translation->trace;

	if (!bundle) {
		later->problem = MOVE(mismatch);
	} else if (mismatch) {
		bool is_replaced = trace->owner_ops->outdated &&
				   trace->owner_ops->outdated(trace->owner, trace);

		later->problem = xasprintf("%s, so it %s", mismatch,
					   is_replaced ? "starts again, with new globals" :
							 "has to be attached again");
		bundle_free(bundle);
	} else {
		if (later->bundles.count == MAX_RETRANSLATIONS) {
			bundle_free(later->bundles.items[0]);
			later->bundles.count--;
			memmove(later->bundles.items, later->bundles.items + 1,
				sizeof(struct bundle * [MAX_RETRANSLATIONS - 1]));
		}
		VEC_PUSH_IN(&translation->arena, &later->bundles, bundle);
	}
}

/* While one fails they are verified again for each trace, since debug info may be installed. */
static void pass_on_verdicts(struct trace_set *set, const char *verdicts)
{
	if (module_assumptions_set(set->module, verdicts))
		log_warning("Cannot tell the module what the kernel is like: %s",
			    module_reason(set->module));
	else
		set->assumptions_hold = !verdicts[strspn(verdicts, "\n")];
}

static void submit(void *arg);

static void on_translated(void *arg, struct job_result *result)
{
	struct translation *translation = arg;
	translation_done *done = translation->done;
	struct trace *trace = translation->trace;
	AUTO(arena_release) struct arena arena = { 0 };
	struct translation_outcome outcome = { 0 };
	struct bundle *bundle = NULL;
	struct error error;
	int err = read_outcome(result, &arena, &outcome, &bundle, &error);
	struct iovec wanted = { (void *)outcome.wanted, err ? 0 : outcome.wanted_size };

	translation->job = NULL;
	if (!err && outcome.verdicts && translation->args.verifies_assumptions)
		pass_on_verdicts(trace->set, outcome.verdicts);
	if (debug_files_await(&translation->debug_files, trace, wanted, outcome.has_failed, submit,
			      translation)) {
		bundle_free(bundle);
		return;
	}

	bool lacks_download = !trace->bundle && debug_files_report(trace, wanted);
	if (!done) {
		translation->translated_ns = translation->began_ns;
		free(MOVE(translation->later.problem));
	}
	translation_cancel(translation);
	if (bundle && result->is_transient)
		trace_log(
			trace, LOG_WARNING,
			"probes may be missing: some file could not be read, for want of memory or "
			"descriptors, or because of an I/O error");
	if (!trace->bundle && !bundle)
		trace_mark_transient(trace, result->is_transient || error_is_transient(err) ||
						    lacks_download);

	if (done && err)
		done(translation->done_arg, NULL, NULL, error.message);
	else if (done)
		take_for_process(translation, done, &outcome, bundle);
	else if (trace->bundle && err)
		translation->later.problem = xasprintf("cannot translate: %s", error.message);
	else if (trace->bundle)
		take_retranslation(translation, &outcome, bundle);
	else if (err)
		trace_fail(trace, "cannot translate: %s", error.message);
	else
		take_first(translation, &outcome, bundle);
	trace_wake(trace);
	if (!translation->args.is_first)
		TRACE_SET_NOTIFY(trace->set, traces_changed);
}

static void submit(void *arg)
{
	static const struct job_type type = { "tracectl-script", translate_in_worker,
					      open_for_worker, on_translated };
	struct translation *translation = arg;
	const struct translation_job *args = &translation->args;
	/* One module can make every trace translate again, so those take turns. */
	enum job_priority priority =
		args->is_first || args->descendant_pid ? JOB_URGENT : JOB_WANTED;

	translation->began_ns = now_ns();
	translation->job = job_submit(translation->trace->set->workers, &type, translation,
				      priority, TIME_LIMIT);
	if (!args->is_first)
		job_persist(translation->job);
	job_lend_fd(translation->job, args->folders->translator_cache);
	job_lend_fd(translation->job, args->folders->fetched);
	if (args->spec->options.kbuild.poison_cache && args->is_first)
		job_lend_fd(translation->job, args->folders->object_cache);
}

static void prepare_job(struct translation *translation, u32 descendant_pid)
{
	const struct trace *trace = translation->trace;

	translation->is_running = true;
	translation->args = (struct translation_job){
		.spec = trace->spec,
		.files = &trace->files,
		.pids = &trace->pids,
		.folders = trace->set->folders,
		.mapped_objects = &trace->set->mapped_objects,
		.prebuilt = trace->spec->settings.bundle ? trace->bundle ?: translation->prebuilt :
							   NULL,
		.is_first = !trace->bundle,
		.verifies_assumptions = !trace->bundle && !trace->set->assumptions_hold,
		.descendant_pid = descendant_pid,
	};
}

static void on_unpacked(void *arg, struct job_result *result)
{
	struct translation *translation = arg;
	struct trace *trace = translation->trace;
	struct error error;

	translation->job = NULL;
	translation_cancel(translation);
	if (prebuilt_take(trace, result, &translation->prebuilt, &error)) {
		trace_mark_transient(trace, result->is_transient);
		trace_fail(trace, "cannot use %s: %s", trace->spec->settings.bundle, error.message);
		return;
	}
	prepare_job(translation, 0);
	submit(translation);
}

void translation_begin(struct translation *translation)
{
	static const struct job_type type = { "tracectl-bundle", prebuilt_unpack, open_for_worker,
					      on_unpacked };
	const struct trace *trace = translation->trace;

	prepare_job(translation, 0);
	if (!trace->spec->settings.bundle)
		return submit(translation);
	translation->job =
		job_submit(trace->set->workers, &type, translation, JOB_URGENT, TIME_LIMIT);
	job_lend_fd(translation->job, trace->set->folders->fetched);
}

bool translation_repeat(struct translation *translation, u64 after_ns)
{
	if (translation->translated_ns > after_ns)
		return true;
	if (!translation->is_running) {
		prepare_job(translation, 0);
		submit(translation);
	}
	return false;
}

void translation_begin_for_process(struct translation *translation, u32 pid, translation_done *done,
				   void *arg)
{
	translation->done = done;
	translation->done_arg = arg;
	prepare_job(translation, pid);
	submit(translation);
}
