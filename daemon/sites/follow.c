// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A probe on a path follows the file at that path. inotify and mounts say when to look, and a
 * worker looks. A new file is translated for and gets sites of its own, while processes that run
 * the old one keep theirs. A file that is written to loses its sites first, since their offsets no
 * longer hold.
 *
 * A file may look the same and yet have no sites: an overlay has copied it up, or its file system
 * was unmounted in between, which a background trace allows. Only the module can tell.
 */
#include "daemon/trace/trace.h"

#include <sys/stat.h>

#include "base/files.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"

#define TIME_LIMIT 60
/* A file is translated once it has been left alone for this long. */
#define QUIET_NS (200 * NSEC_PER_MSEC)
/* A host with containers mounts all the time. */
#define MOUNT_PAUSE_NS NSEC_PER_SEC

struct follower {
	struct trace *trace;
	struct script_file *file;
	struct job *checking;
	int inotify; /* the manager's; a worker cannot ask sd-event for it */
	int watch;   /* of the file itself */
	bool needs_check, was_written, check_is_for_write;
	bool has_seen_mount, is_unprobeable;
	u64 checked_ns;
	u64 changed_ns; /* not 0 while the file has no sites */
};

/* What a look found, beside the descriptor. */
struct file_check {
	struct file_version version;
	int watch;
	bool has_changed;
};

/* Its sites, if it has any, are the right ones. */
static bool was_armed(const struct trace *trace, const struct file_version *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(trace->armed_versions); i++)
		if (!memcmp(&trace->armed_versions[i], version, sizeof(*version)))
			return true;
	return false;
}

void follow_note_armed(struct trace *trace, const struct file_version *version)
{
	if (!was_armed(trace, version))
		trace->armed_versions[trace->armed_count++ % ARRAY_SIZE(trace->armed_versions)] =
			*version;
}

static void forget_armed(struct trace *trace, const struct file_version *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(trace->armed_versions); i++)
		if (trace->armed_versions[i].device == version->device &&
		    trace->armed_versions[i].inode == version->inode)
			trace->armed_versions[i] = (struct file_version){ 0 };
}

/* The client may have been in a container or a chroot, where the path means another file. */
static bool is_elsewhere(const struct script_file *file, int fd_on_host)
{
	struct stat named, found;

	if (file->version.inode)
		return false;
	/* It was closed without ever having been found at its path. */
	if (fstat(file->fd, &named) < 0)
		return true;
	return !fstat(fd_on_host, &found) && named.st_nlink &&
	       (named.st_dev != found.st_dev || named.st_ino != found.st_ino);
}

/* In a worker. Watches come first, so that no change falls between them and the look. */
static int check(void *arg, struct worker *worker, struct error *error)
{
	const struct follower *follower = arg;
	const struct script_file *file = follower->file;
	int inotify = follower->inotify;

	host_watch_folders(inotify, file->path, IN_CREATE | IN_MOVED_TO);

	int fd = host_open(file->path);
	if (fd < 0)
		return fd;
	if (is_elsewhere(file, fd))
		return -EXDEV;

	/* IN_ATTRIB tells that a link's target has been replaced. */
	AUTO(freep) char *link = xasprintf("/proc/self/fd/%d", fd);
	int watch = inotify_add_watch(inotify, link, IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB);
	struct file_version old = file->version.inode ? file->version : file_version_of(file->fd);
	struct file_version new = file_version_of(fd);
	bool has_changed = follower->check_is_for_write || memcmp(&old, &new, sizeof(old)) != 0;
	const struct trace *trace = follower->trace;
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	/* One that comes back to its path may have been written to meanwhile. */
	if (follower->check_is_for_write || (has_changed && !was_armed(trace, &new)))
		module_slot_drop_sites(module, trace->slot.id, fd);
	if (!has_changed && !follower->changed_ns && !follower->is_unprobeable)
		has_changed = module_slot_has_sites_in(module, trace->slot.id, fd) == -ENODATA;
	worker_set_note(worker, &(struct file_check){ new, watch, has_changed },
			sizeof(struct file_check));
	return fd;
}

static void on_check(void *arg, struct job_result *result)
{
	struct follower *follower = arg;
	struct script_file *file = follower->file;
	struct file_check seen;

	follower->checking = NULL;
	trace_wake(follower->trace);
	if (result->code || result->message_size != sizeof(seen))
		return;
	memcpy(&seen, result->message, sizeof(seen));

	bool is_first = !file->version.inode;
	file->version = seen.version;
	follower->watch = seen.watch;
	if (seen.has_changed) {
		closep(&file->fd);
		file->fd = MOVE_FD(result->fd);
		follower->changed_ns = now_ns();
	} else if (!follower->changed_ns && !follower->is_unprobeable) {
		follow_note_armed(follower->trace, &seen.version);
	}
	if (follower->check_is_for_write)
		forget_armed(follower->trace, &seen.version);
	if (is_first && !seen.has_changed)
		trace_save_metadata(follower->trace);
}

static int on_mount(sd_event_source *source, int fd, uint32_t events, void *arg)
{
	struct manager *manager = arg;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link) {
		VEC_FOR_EACH(file, &trace->files) {
			if (!(*file)->follower)
				continue;
			(*file)->follower->has_seen_mount = true;
			trace_wake(trace);
		}
	}
	return 0;
}

static void consider_event(struct follower *follower, const struct inotify_event *event)
{
	bool is_about_file = event->wd == follower->watch;

	if (!is_about_file && !(event->mask & IN_Q_OVERFLOW) &&
	    !(event->len && path_has_component(follower->file->path, event->name)))
		return;
	follower->was_written |= is_about_file && event->mask & IN_MODIFY;
	follower->needs_check = true;
	trace_wake(follower->trace);
}

static void on_event(const struct inotify_event *event, void *arg)
{
	struct manager *manager = arg;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
		VEC_FOR_EACH(file, &trace->files)
			if ((*file)->follower)
				consider_event((*file)->follower, event);
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *manager)
{
	inotify_read_events(fd, on_event, manager);
	return 0;
}

static bool open_sources(struct manager *manager)
{
	if (!manager->mounts)
		manager->mounts = mounts_source_new(manager->event, on_mount, manager);
	if (manager->mounts && !manager->inotify)
		manager->inotify = inotify_source_new(manager->event, on_inotify, manager);
	return manager->inotify;
}

void follow_begin(struct trace *trace)
{
	VEC_FOR_EACH(target, &trace->bundle->targets) {
		struct script_file *file = trace_find_file(trace, target->name);

		/* A name under /proc is a process's own file, whatever comes to its path. */
		if (target->kind != TARGET_FILE || !file || file->follower || *file->path != '/' ||
		    !strncmp(file->name, "/proc/", strlen("/proc/")))
			continue;
		if (!open_sources(trace->manager)) {
			trace_log(trace, LOG_WARNING, "cannot watch for a new %s: %m", file->path);
			return;
		}
		file->follower = NEW(struct follower);
		*file->follower = (struct follower){
			.trace = trace, .file = file, .watch = -2, .needs_check = true
		};
		trace->manager->follower_count++;
	}
}

/* A worker's copy of the specs is made when it is forked. */
struct arming {
	struct follower *follower;
	struct job *job;
	struct buffer specs;
};

static void arming_free(struct arming *arming)
{
	if (!arming)
		return;
	job_cancel(arming->job);
	buffer_release(&arming->specs);
	free(arming);
}

void follow_end(struct trace *trace)
{
	struct manager *manager = trace->manager;

	arming_free(MOVE(trace->arming));
	VEC_FOR_EACH(file, &trace->files) {
		if (!(*file)->follower)
			continue;
		job_cancel((*file)->follower->checking);
		free(MOVE((*file)->follower));
		manager->follower_count--;
	}
	/* Watches are shared between traces, and all go together. */
	if (!manager->follower_count) {
		manager->inotify = sd_event_source_disable_unref(manager->inotify);
		manager->mounts = sd_event_source_disable_unref(manager->mounts);
	}
}

/* In a worker, since arming a uprobe reads the file. */
static int arm(void *arg, struct worker *worker, struct error *error)
{
	const struct trace *trace = arg;
	const struct script_file *file = trace->arming->follower->file;
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	if (was_armed(trace, &file->version) &&
	    !module_slot_has_sites_in(module, trace->slot.id, file->fd))
		return 0;
	/* An earlier worker may have been killed after it had added them. */
	module_slot_drop_sites(module, trace->slot.id, file->fd);
	err = module_slot_add_sites(module, trace->slot.id, &trace->arming->specs);
	return err ? error_set(error, err, "%s", module_reason(module)) : 0;
}

static void report(struct follower *follower, const char *problem)
{
	const char *path = follower->file->path;

	follower->is_unprobeable = problem;
	if (problem) {
		trace_log(follower->trace, LOG_WARNING, "the new %s is not probed: %s", path,
			  problem);
	} else {
		follow_note_armed(follower->trace, &follower->file->version);
		log_info("Trace %s follows a new %s.", follower->trace->name, path);
		trace_log(follower->trace, LOG_WARNING,
			  "the new %s is probed from now on; any earlier hits in it were missed",
			  path);
	}
	trace_save_metadata(follower->trace);
}

static void on_armed(void *arg, struct job_result *result)
{
	struct trace *trace = arg;

	trace->arming->job = NULL;
	report(trace->arming->follower, result->code ? result->message : NULL);
	arming_free(MOVE(trace->arming));
	trace_wake(trace);
}

static void start_arming(struct follower *follower)
{
	static const struct job_type type = { "tracectl-arm", arm, NULL, on_armed };
	struct trace *trace = follower->trace;
	const struct script_file *file = follower->file;

	follower->changed_ns = 0;
	if (trace->retranslation_problem) {
		report(follower, trace->retranslation_problem);
		return;
	}

	const struct bundle *bundle = trace->retranslations.items[trace->retranslations.count - 1];
	u32 target = bundle_find_target(bundle, TARGET_FILE, file->name);
	if (target == BUNDLE_NO_TARGET) {
		report(follower, "no probe point matches in it");
		return;
	}

	struct arming *arming = trace->arming = NEW(struct arming);
	arming->follower = follower;
	sites_pack_file(trace, bundle, target, file->fd, &arming->specs);
	arming->job = job_submit(&trace->manager->workers, &type, trace, JOB_URGENT, TIME_LIMIT);
	job_lend_fd(arming->job, file->fd);
}

static void start_checking(struct follower *follower)
{
	static const struct job_type type = { "tracectl-look", check, NULL, on_check };
	struct manager *manager = follower->trace->manager;

	follower->needs_check = follower->has_seen_mount = false;
	follower->checked_ns = now_ns();
	follower->check_is_for_write = MOVE_OUT(follower->was_written, false);
	follower->checking = job_submit(&manager->workers, &type, follower, JOB_WANTED, TIME_LIMIT);
	follower->inotify = sd_event_source_get_io_fd(manager->inotify);
	job_lend_fd(follower->checking, follower->inotify);
	job_lend_fd(follower->checking, follower->file->fd);
}

/* A module that comes has the script translated again, which needs the very same files. */
static bool is_needed(const struct trace *trace, const struct script_file *file)
{
	const struct follower *follower = file->follower;

	if (follower && (follower->needs_check || follower->checking || follower->changed_ns))
		return true;
	return !file->version.inode && trace->bundle->module_patterns.count;
}

static void close_idle_files(struct trace *trace)
{
	if (!trace->options.background || trace->state != TRACE_RUNNING || trace->arming ||
	    trace->translation || trace->descendant)
		return;
	VEC_FOR_EACH(file, &trace->files)
		if (!has_suffix((*file)->name, ".stp") && !has_suffix((*file)->name, ".stpm") &&
		    !is_needed(trace, *file) && (*file)->fd >= 0)
			close(MOVE_FD((*file)->fd));
}

bool follow_is_idle(const struct trace *trace)
{
	VEC_FOR_EACH(file, &trace->files)
		if ((*file)->follower && (*file)->follower->checking)
			return false;
	return !trace->arming;
}

void follow_advance(struct trace *trace)
{
	close_idle_files(trace);
	VEC_FOR_EACH(file, &trace->files) {
		struct follower *follower = (*file)->follower;

		if (!follower || follower->checking || trace->arming || trace->descendant)
			continue;
		if (follower->has_seen_mount && now_ns() < follower->checked_ns + MOUNT_PAUSE_NS)
			timer_fire_by(&trace->timer, follower->checked_ns + MOUNT_PAUSE_NS);
		else
			follower->needs_check |= follower->has_seen_mount;
		if (follower->needs_check)
			start_checking(follower);
		else if (follower->changed_ns && now_ns() < follower->changed_ns + QUIET_NS)
			timer_fire_by(&trace->timer, follower->changed_ns + QUIET_NS);
		else if (follower->changed_ns && translation_repeat(trace, follower->changed_ns))
			start_arming(follower);
	}
}
