// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A descendant of the target may have its own copies of the probed files, as in a container. The
 * module holds such a process; see TC_CMD_SLOT_WATCH_PATHS. The script is then translated as that
 * process sees the files, and those that have no sites yet get them.
 */
#include "daemon/trace/trace.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/pids.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"

#define TIME_LIMIT 60
#define DELETED " (deleted)"

struct copy {
	const char *path;
	int fd; /* or -1, if the worker is to open the path */
	struct file_version version;
	struct buffer specs;
};

struct descendant {
	u32 pid;
	struct job *arming;
	struct arena arena;
	VEC(struct copy) copies;
};

/* As a process that has the file would name it. */
static void add_path(struct buffer *paths, const struct script_file *file)
{
	const char *rest, *path = file->path;
	size_t length = strlen(path) - (has_suffix(path, DELETED) ? strlen(DELETED) : 0);

	if (pid_in_path(file->name, &rest) && !strncmp(rest, "root/", strlen("root/"))) {
		path = rest + strlen("root");
		length = strlen(path);
	}
	buffer_add(paths, path, length);
	buffer_extend(paths, 1);
}

int descendants_watch(struct trace *trace, struct error *error)
{
	struct module *module = trace->manager->module;
	AUTO(buffer_release) struct buffer paths = { 0 };

	if (!trace->request.target_pid)
		return 0;
	VEC_FOR_EACH(target, &trace->bundle->targets) {
		const struct script_file *file = trace_find_file(trace, target->name);

		if (target->kind == TARGET_FILE && file)
			add_path(&paths, file);
	}

	int err = paths.size ? module_slot_watch_paths(module, trace->slot.id, &paths) : 0;
	if (err)
		return error_set(error, err,
				 "the module cannot follow the target's descendants: %s",
				 module_reason(module));
	return 0;
}

void descendants_cancel(struct trace *trace)
{
	AUTO(freep) struct descendant *descendant = MOVE(trace->descendant);

	if (!descendant)
		return;
	job_cancel(descendant->arming);
	VEC_FOR_EACH(copy, &descendant->copies) {
		closep(&copy->fd);
		buffer_release(&copy->specs);
	}
	arena_release(&descendant->arena);
}

static bool is_alive(u32 pid)
{
	AUTO(closep) int fd = pidfd_of((pid_t)pid);

	return fd != -ESRCH;
}

static void conclude(struct trace *trace, u32 pid, const char *problem)
{
	if (problem && is_alive(pid) && !table_put_name(&trace->warnings_given, problem, trace))
		trace_log(trace, LOG_WARNING,
			  "process %u has its own copy of a probed file, which is not probed: %s",
			  pid, problem);
	descendants_cancel(trace);
	module_slot_release_process(trace->manager->module, trace->slot.id, pid);
	trace->slot_has_changed = true;
	trace_wake(trace);
}

static int arm_copy(struct module *module, u32 slot, const struct copy *copy, struct error *error)
{
	const char *rest;
	int fd = copy->fd >= 0			? copy->fd :
		 pid_in_path(copy->path, &rest) ? opener_open(&direct_opener, copy->path) :
						  host_open(copy->path);
	struct file_version version = file_version_of(fd);

	if (fd < 0)
		return error_set(error, fd, "cannot open %s: %s", copy->path, strerror(-fd));
	if (!module_slot_has_sites_in(module, slot, fd))
		return 0;
	if (memcmp(&version, &copy->version, sizeof(version)) != 0)
		return error_set(error, -ESTALE, "%s has changed meanwhile", copy->path);

	for (size_t at = 0; at < copy->specs.size;) {
		struct tc_site_spec *spec = (struct tc_site_spec *)(copy->specs.data + at);

		spec->fd = fd;
		at += spec->size;
	}

	int err = module_slot_add_sites(module, slot, &copy->specs);
	return err ? error_set(error, err, "%s", module_reason(module)) : 0;
}

/* In a worker, since arming a uprobe reads the file. */
static int arm(void *arg, struct worker *worker, struct error *error)
{
	const struct trace *trace = arg;
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	VEC_FOR_EACH(copy, &trace->descendant->copies)
		err = arm_copy(module, trace->slot.id, copy, error) ?: err;
	return err;
}

static void on_armed(void *arg, struct job_result *result)
{
	struct trace *trace = arg;

	trace->descendant->arming = NULL;
	VEC_FOR_EACH(copy, &trace->descendant->copies)
		if (!result->code)
			follow_note_armed(trace, &copy->version);
	trace_save_metadata(trace);
	conclude(trace, trace->descendant->pid, result->code ? result->message : NULL);
}

static struct copy locate_copy(struct trace *trace, const char *name)
{
	struct descendant *descendant = trace->descendant;
	const struct script_file *file = trace_find_file(trace, name);
	const char *rest;
	u32 pid = pid_in_path(name, &rest);
	struct copy copy = { .path = file ? file->path : name, .fd = -1 };

	if (pid != descendant->pid && file && file->fd >= 0)
		copy.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	else if (pid)
		copy.path = arena_printf(&descendant->arena, "/proc/%u/%s",
					 pid == descendant->pid ? pid : trace_host_pid(trace, pid),
					 rest);
	else
		copy.path = arena_strdup(&descendant->arena, copy.path);
	return copy;
}

void descendants_take(struct trace *trace, const struct bundle *bundle,
		      const struct file_version *versions, const char *problem)
{
	static const struct job_type type = { "tracectl-arm", arm, NULL, on_armed };
	struct descendant *descendant = trace->descendant;

	if (problem)
		return conclude(trace, descendant->pid, problem);
	VEC_FOR_EACH(target, &bundle->targets) {
		u32 index = target - bundle->targets.items;

		if (target->kind != TARGET_FILE)
			continue;

		struct copy copy = locate_copy(trace, target->name);
		copy.version = versions[index];
		sites_pack_file(trace, bundle, index, -1, &copy.specs);
		VEC_PUSH_IN(&descendant->arena, &descendant->copies, copy);
	}
	descendant->arming =
		job_submit(&trace->manager->workers, &type, trace, JOB_URGENT, TIME_LIMIT);
	VEC_FOR_EACH(copy, &descendant->copies)
		if (copy->fd >= 0)
			job_lend_fd(descendant->arming, copy->fd);
}

u32 descendants_examined(const struct trace *trace)
{
	return trace->descendant ? trace->descendant->pid : 0;
}

void descendants_advance(struct trace *trace)
{
	u32 pid = trace->slot.held_pid, late = trace->slot.late_processes;

	if (late != MOVE_OUT(trace->late_processes_reported, late))
		trace_log(trace, LOG_WARNING,
			  "hits may be missing: %u processes have run before their own copies of "
			  "the probed files were probed",
			  late);
	if (!pid || trace->descendant || trace->translation || !follow_is_idle(trace))
		return;
	if (trace->settings.bundle || !is_alive(pid))
		return conclude(trace, pid, "a bundle is for the files that it was built from");
	trace->descendant = NEW(struct descendant);
	trace->descendant->pid = pid;
	translation_begin(trace);
}
