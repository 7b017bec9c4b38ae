// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/translation_worker.h"

#include <sys/stat.h>

#include "base/pids.h"
#include "daemon/host/process_files.h"
#include "daemon/host/roots.h"
#include "daemon/objects/held_module_files.h"
#include "daemon/translation/libraries.h"
#include "daemon/translation/prebuilt.h"
#include "daemon/worker/sandbox.h"
#include "translator/assumptions.h"
#include "translator/object/locate/debug_file.h"
#include "translator/object/locate/debuginfod.h"
#include "translator/probes/returns/returns.h"

struct translator {
	const struct translation_job *job;
	struct worker *worker;
	bool has_untrusted_input;
	u32 process; /* the process whose files are at hand, by its number in paths; or 0 */
	struct process_files process_files;
	struct table versions; /* of what has been opened */
};

void wire_translation_outcome(struct wire *wire, struct translation_outcome *outcome)
{
	wire_bool(wire, &outcome->has_failed);
	wire_u32(wire, &outcome->lacks);
	wire_bytes(wire, &outcome->output, &outcome->output_size);
	wire_bytes(wire, &outcome->bundle, &outcome->bundle_size);
	wire_bytes(wire, &outcome->embedded_c, &outcome->embedded_c_size);
	wire_bytes(wire, &outcome->wanted, &outcome->wanted_size);
	wire_text(wire, &outcome->diagnostics);
	wire_optional_text(wire, &outcome->verdicts);
	WIRE_VEC(wire, &outcome->versions, wire_file_version);
	WIRE_VEC(wire, &outcome->preloads, wire_text);
}

/* With no client to ask, each of these would take a worker of its own. */
static bool is_kernels_own(const char *path)
{
	return !strcmp(path, "/proc/modules") ||
	       !strncmp(path, DEBUG_ROOT "/", strlen(DEBUG_ROOT "/"));
}

/* What every client would see alike, and what needs no privileges, is not worth a round trip. */
static int open_directly(const struct translator *translator, const char *path)
{
	static const char *const folders[] = { "/sys/", TRACECTL_DATADIR "/" };
	const struct translation_job *job = translator->job;
	const struct script_file *file = script_file_find(job->files, path);
	const char *rest;
	u32 pid = pid_in_path(path, &rest);

	/* For the target, a file that the trace has kept is the one that has the sites. */
	if (pid && pid == translator->process && !job->is_first &&
	    (job->descendant_pid || !file || file->fd < 0))
		return process_files_open(&translator->process_files, rest);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (!strncmp(path, folders[i], strlen(folders[i])))
			return opener_open(&direct_opener, path);
	if (!job->spec->origin.has_client && is_kernels_own(path))
		return opener_open(&direct_opener, path);
	if (!job->is_first && *path == '/' && !file && !pid) {
		int fd = opener_open(&direct_opener, path);

		return fd < 0 ? -EACCES : fd;
	}
	return -EACCES;
}

static int open_for_translator(void *arg, const char *path)
{
	struct translator *translator = arg;
	int fd = open_directly(translator, path);

	if (fd == -EACCES)
		fd = worker_open(translator->worker, path);
	if (fd >= 0) {
		struct file_version *version = NEW(struct file_version);

		*version = file_version_of(fd);
		free(table_put_name(&translator->versions, path, version));
	}
	if (fd < 0 || translator->has_untrusted_input || file_is_root_only(fd) || !file_is_elf(fd))
		return fd;

	/* From here on this process may have been taken over, so it must not write to the cache. */
	translator->has_untrusted_input = true;
	if (!sandbox_forbid_writing()) {
		close(translator->job->folders->translator_cache);
		close(translator->job->folders->fetched);
	}
	return fd;
}

static u32 host_pid(void *arg, u32 pid)
{
	const struct translator *translator = arg;

	return client_pids_ask(translator->job->pids, translator->worker, pid);
}

/* With no client to ask, while the worker still has the privileges. */
static void open_process_files(struct translator *translator)
{
	const struct translation_job *job = translator->job;
	u32 target = job->spec->request.target_pid;
	u32 pid = job->descendant_pid ?: client_pids_to_host(job->pids, target);

	translator->process = job->descendant_pid ?: target;
	if (pid && !job->is_first)
		process_files_open_all(&translator->process_files, (pid_t)pid);
}

/* The daemon hears each answer, and so can give the module the host's numbers. */
static int ask_for_site_pids(struct translator *translator, struct translate_result *result)
{
	u32 last = 0;

	VEC_FOR_EACH(site, &result->bundle->sites) {
		if (site->pid && site->pid != last && !host_pid(translator, site->pid)) {
			buffer_printf(&result->diagnostics, "error: there is no process %u\n",
				      site->pid);
			return -ESRCH;
		}
		last = site->pid;
	}
	return 0;
}

static bool is_running_target(const struct translation_job *job, const struct opener *opener)
{
	AUTO(freep) char *link = xasprintf("/proc/%u/exe", job->spec->request.target_pid);
	AUTO(closep) int running = opener_open(opener, link);
	AUTO(closep) int named = opener_open(opener, job->spec->request.target_path);
	struct stat a, b;

	return !fstat(running, &a) && !fstat(named, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static void list_preloads(const struct translation_job *job, const struct bundle *bundle,
			  const struct opener *opener, struct libraries *list)
{
	const struct translate_request *request = &job->spec->request;

	if (request->target_path && request->target_pid && is_running_target(job, opener))
		libraries_add_mapped(list, (pid_t)request->target_pid);
	else if (request->target_path)
		libraries_add_program(list, request->target_path);

	VEC_FOR_EACH(name, &job->spec->options.preloads) {
		if (job->spec->options.preload_libraries)
			libraries_add_program(list, *name);
		else
			libraries_add_file(list, *name);
	}

	/* A name that a handler makes in a probed file cannot wait for that file's table. */
	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind == TARGET_FILE && bundle->needs & TC_NEED_USER_NAMES)
			libraries_add_file(list, target->name);
}

/* The translator has no use for the objects' cache, and must not reach it. */
static void empty_caches(const struct folders *folders)
{
	folder_empty(folders->translator_cache);
	folder_empty(folders->object_cache);
	close(folders->object_cache);
}

static const char *verify_assumptions(const struct translate_host *host)
{
	AUTO(arena_release) struct arena arena = { 0 };
	struct buffer text = { 0 };
	verdict_list verdicts;

	if (assumptions_verify(host, &arena, &verdicts, NULL))
		return NULL;
	VEC_FOR_EACH(verdict, &verdicts)
		buffer_printf(&text, "%s\n", verdict->objection ?: "");
	return text.data;
}

/* The process ends after this, so nothing is freed. */
int translate_in_worker(void *arg, struct worker *worker, struct error *error)
{
	const struct translation_job *job = arg;
	struct translate_request request = job->spec->request;
	struct translator translator = { .job = job, .worker = worker };
	struct opener opener = { open_for_translator, &translator };
	AUTO(freep)
	char *cache = folder_path(job->folders->translator_cache);
	int root = root_of_process(HOST_PID);
	AUTO(freep) char *fetched = folder_path(job->folders->fetched);
	struct debuginfod_opener with_fetched;
	struct held_module_opener with_held_modules;
	struct translate_host host = {
		.opener = held_module_opener(&with_held_modules,
					     debuginfod_opener(&with_fetched, &opener, fetched),
					     job->mapped_objects),
		.tapset_folder = TRACECTL_DATADIR "/tapset",
		.cache_folder = job->spec->options.kbuild.disable_cache ? NULL : cache,
		.kallsyms_fd = max_t(int, root_open(root, "/proc/kallsyms"), -1),
		.ftrace_functions_fd =
			root_open(root, "/sys/kernel/tracing/available_filter_functions"),
		.trace_events_fd = root_open(root, "/sys/kernel/tracing/available_events"),
		.kprobe_blacklist_fd = root_open(root, "/sys/kernel/debug/kprobes/blacklist"),
		.filesystem_pid = job->descendant_pid,
		.host_pid = job->pids->differ ? host_pid : NULL,
		.arg = &translator,
	};
	struct libraries libraries = { .opener = &opener, .path = job->spec->options.library_path };
	struct buffer bundle = { 0 }, bytes = { 0 };
	struct translate_result result;

	closep(&root);
	open_process_files(&translator);
	int err = worker_confine(worker, error);
	if (err)
		return err;

	if (job->spec->request.target_pid && !host_pid(&translator, job->spec->request.target_pid))
		return error_set(error, -ESRCH, "-x: there is no process %u in this PID namespace",
				 job->spec->request.target_pid);
	request.library_path = host.filesystem_pid ? NULL : job->spec->options.library_path;

	/* The passes are reported only the first time. */
	if (!job->is_first)
		request.verbose_passes = 0;
	if (job->spec->options.kbuild.poison_cache && job->is_first)
		empty_caches(job->folders);

	const char *verdicts = job->verifies_assumptions ? verify_assumptions(&host) : NULL;
	err = job->prebuilt ? prebuilt_check(job->prebuilt, &opener, &result) :
			      translate(&request, &host, &result);
	if (result.bundle)
		err = returns_add_sites(result.bundle, &request, &host, &result.diagnostics);
	if (result.bundle && !err)
		err = ask_for_site_pids(&translator, &result);
	if (result.bundle) {
		bundle_serialize(result.bundle, &bundle);
		if (job->is_first &&
		    result.bundle->needs & (TC_NEED_USER_STACKS | TC_NEED_USER_NAMES))
			list_preloads(job, result.bundle, &opener, &libraries);
	}

	struct translation_outcome outcome = {
		.has_failed = err,
		.lacks = result.lacks,
		.output = result.output.data,
		.output_size = result.output.size,
		.bundle = bundle.data,
		.bundle_size = bundle.size,
		.embedded_c = result.embedded_c.data,
		.embedded_c_size = result.embedded_c.size,
		.wanted = result.wanted.data,
		.wanted_size = result.wanted.size,
		.diagnostics = buffer_text(&result.diagnostics),
		.verdicts = verdicts,
		.preloads = { libraries.files.items, libraries.files.count },
	};
	for (size_t i = 0; result.bundle && i < result.bundle->targets.count; i++) {
		const struct file_version *version =
			table_get_name(&translator.versions, result.bundle->targets.items[i].name);

		VEC_PUSH(&outcome.versions, version ? *version : (struct file_version){ 0 });
	}

	struct wire wire = wire_writer(&bytes);
	wire_translation_outcome(&wire, &outcome);
	return worker_give_bytes(bytes.data, bytes.size, error);
}
