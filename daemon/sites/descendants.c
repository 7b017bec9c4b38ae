// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/sites/descendants.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/pids.h"
#include "daemon/host/roots.h"
#include "daemon/sites/follow.h"
#include "daemon/sites/sites.h"
#include "daemon/trace/metadata.h"
#include "daemon/translation/translation.h"

#define TIME_LIMIT 60
#define DELETED " (deleted)"

struct copy {
	const char *path;
	int fd; /* or -1, if the worker is to open the path */
	struct file_version version;
	struct buffer specs;
};

/* The process that is being worked on. The worker that arms its files uses only this. */
struct held_process {
	u32 pid; /* 0 for none */
	u32 slot;
	struct arena arena;
	VEC(struct copy) copies;
};

struct descendants {
	struct held_process held; /* first, since its address is the job's argument */
	struct trace *trace;
	struct job *arming;
	struct table problems_reported;
	u32 late_reported;
};

struct descendants *descendants_new(struct trace *trace)
{
	struct descendants *self = NEW(struct descendants);

	self->trace = trace;
	return self;
}

void descendants_free(struct descendants *self)
{
	descendants_cancel(self);
	table_release(&self->problems_reported, NULL);
	free(self);
}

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

int descendants_watch(const struct trace *trace, struct error *error)
{
	struct module *module = trace->set->module;
	AUTO(buffer_release) struct buffer paths = { 0 };

	if (!trace->spec->request.target_pid)
		return 0;
	VEC_FOR_EACH(target, &trace->bundle->targets) {
		const struct script_file *file = script_file_find(&trace->files, target->name);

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

void descendants_cancel(struct descendants *self)
{
	job_cancel(MOVE(self->arming));
	VEC_FOR_EACH(copy, &self->held.copies) {
		closep(&copy->fd);
		buffer_release(&copy->specs);
	}
	arena_release(&self->held.arena);
	self->held = (struct held_process){ 0 };
}

static bool is_alive(u32 pid)
{
	AUTO(closep) int fd = pidfd_of((pid_t)pid);

	return fd != -ESRCH;
}

static void release_process(struct descendants *self, u32 pid, const char *problem)
{
	struct trace *trace = self->trace;

	if (problem && is_alive(pid) && !table_put_name(&self->problems_reported, problem, self))
		trace_log(trace, LOG_WARNING,
			  "process %u has its own copy of a probed file, which is not probed: %s",
			  pid, problem);
	descendants_cancel(self);
	module_slot_release_process(trace->set->module, trace->slot.id, pid);
	trace_refresh_soon(trace);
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
	const struct held_process *held = arg;
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	VEC_FOR_EACH(copy, &held->copies)
		err = arm_copy(module, held->slot, copy, error) ?: err;
	return err;
}

static void on_armed(void *arg, struct job_result *result)
{
	struct descendants *self = arg;

	self->arming = NULL;
	VEC_FOR_EACH(copy, &self->held.copies)
		if (!result->code)
			follow_note_armed(self->trace->follow, &copy->version);
	trace_save_metadata(self->trace);
	release_process(self, self->held.pid, result->code ? result->message : NULL);
}

static struct copy locate_copy(const struct trace *trace, struct held_process *held,
			       const char *name)
{
	const struct script_file *file = script_file_find(&trace->files, name);
	const char *rest;
	u32 pid = pid_in_path(name, &rest);
	struct copy copy = { .path = file ? file->path : name, .fd = -1 };

	if (pid != held->pid && file && file->fd >= 0)
		copy.fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	else if (pid)
		copy.path = arena_printf(
			&held->arena, "/proc/%u/%s",
			pid == held->pid ? pid : client_pids_to_host(&trace->pids, pid), rest);
	else
		copy.path = arena_strdup(&held->arena, copy.path);
	return copy;
}

static void on_translated(void *arg, const struct bundle *bundle,
			  const struct file_version *versions, const char *problem)
{
	static const struct job_type type = { "tracectl-arm", arm, NULL, on_armed };
	struct descendants *self = arg;
	struct held_process *held = &self->held;
	struct trace *trace = self->trace;

	if (problem)
		return release_process(self, held->pid, problem);
	VEC_FOR_EACH(target, &bundle->targets) {
		u32 index = target - bundle->targets.items;

		if (target->kind != TARGET_FILE)
			continue;

		struct copy copy = locate_copy(trace, held, target->name);
		copy.version = versions[index];
		sites_pack_file(trace, bundle, index, -1, &copy.specs);
		VEC_PUSH_IN(&held->arena, &held->copies, copy);
	}
	self->arming = job_submit(trace->set->workers, &type, self, JOB_URGENT, TIME_LIMIT);
	VEC_FOR_EACH(copy, &held->copies)
		job_lend_fd(self->arming, copy->fd);
}

bool descendants_advance(struct descendants *self)
{
	struct trace *trace = self->trace;
	u32 pid = trace->slot.held_pid, late = trace->slot.late_processes;

	if (late != MOVE_OUT(self->late_reported, late))
		trace_log(trace, LOG_WARNING,
			  "hits may be missing: %u processes have run before their own copies of "
			  "the probed files were probed",
			  late);
	if (!pid || self->held.pid || translation_is_running(trace->translation) ||
	    !follow_is_idle(trace->follow))
		return !self->held.pid;

	if (trace->spec->settings.bundle || !is_alive(pid)) {
		release_process(self, pid, "a bundle is for the files that it was built from");
		return true;
	}
	self->held = (struct held_process){ .pid = pid, .slot = trace->slot.id };
	translation_begin_for_process(trace->translation, pid, on_translated, self);
	return false;
}
