// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file may look the same and yet have no sites: an overlay has copied it up, or its file system
 * was unmounted in between, which a background trace allows. Only the module can tell.
 */
#include "daemon/sites/follow.h"

#include <sys/stat.h>

#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/sites/sites.h"
#include "daemon/trace/metadata.h"
#include "daemon/translation/translation.h"

#define TIME_LIMIT 60
/* A file is translated once it has been left alone for this long. */
#define QUIET_NS (200 * NSEC_PER_MSEC)
/* A host with containers mounts all the time. */
#define MOUNT_PAUSE_NS NSEC_PER_SEC

/* All traces share the watches, which go with the last follower. */
struct path_watcher {
	sd_event_source *inotify, *mounts;
	LIST_HEAD(, follower) followers;
};

/* The latest files that were given sites. */
struct armed_versions {
	struct file_version latest[16];
	u32 count;
};

/* One followed file. Its workers use only the first fields, down to changed_ns. */
struct follower {
	struct script_file *file;
	const struct armed_versions *armed;
	u32 slot;
	int inotify;	     /* a worker cannot ask sd-event for it */
	struct buffer specs; /* while it is being armed */
	bool check_is_for_write, is_unprobeable;
	u64 changed_ns; /* not 0 while the file has no sites */

	LIST_ENTRY(follower) link;
	struct follow *follow;
	struct job *checking;
	int watch; /* of the file itself */
	bool needs_check, was_written, has_seen_mount;
	u64 checked_ns;
};

struct follow {
	struct trace *trace;
	VEC(struct follower *) followers;
	struct armed_versions armed;
	struct job *arming; /* of one file at a time */
};

/* What a check found, beside the descriptor. */
struct file_check {
	struct file_version version;
	int watch;
	bool has_changed;
};

struct follow *follow_new(struct trace *trace)
{
	struct follow *follow = NEW(struct follow);

	follow->trace = trace;
	return follow;
}

void follow_free(struct follow *follow)
{
	follow_cancel(follow);
	free(follow);
}

/* Its sites, if it has any, are the right ones. */
static bool was_armed(const struct armed_versions *armed, const struct file_version *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(armed->latest); i++)
		if (!memcmp(&armed->latest[i], version, sizeof(*version)))
			return true;
	return false;
}

void follow_note_armed(struct follow *follow, const struct file_version *version)
{
	struct armed_versions *armed = &follow->armed;

	if (!was_armed(armed, version))
		armed->latest[armed->count++ % ARRAY_SIZE(armed->latest)] = *version;
}

static void forget_armed(struct armed_versions *armed, const struct file_version *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(armed->latest); i++)
		if (armed->latest[i].device == version->device &&
		    armed->latest[i].inode == version->inode)
			armed->latest[i] = (struct file_version){ 0 };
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

/* In a worker. Watches come first, so that no change falls between them and the check. */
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
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	/* One that comes back to its path may have been written to meanwhile. */
	if (follower->check_is_for_write || (has_changed && !was_armed(follower->armed, &new)))
		module_slot_drop_sites(module, follower->slot, fd);
	if (!has_changed && !follower->changed_ns && !follower->is_unprobeable)
		has_changed = module_slot_has_sites_in(module, follower->slot, fd) == -ENODATA;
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
	trace_wake(follower->follow->trace);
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
		follow_note_armed(follower->follow, &seen.version);
	}
	if (follower->check_is_for_write)
		forget_armed(&follower->follow->armed, &seen.version);
	if (is_first && !seen.has_changed)
		trace_save_metadata(follower->follow->trace);
}

static int on_mount(sd_event_source *source, int fd, uint32_t events, void *arg)
{
	struct path_watcher *watcher = arg;
	struct follower *follower;

	LIST_FOREACH(follower, &watcher->followers, link)
	{
		follower->has_seen_mount = true;
		trace_wake(follower->follow->trace);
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
	trace_wake(follower->follow->trace);
}

static void on_event(const struct inotify_event *event, void *arg)
{
	struct path_watcher *watcher = arg;
	struct follower *follower;

	LIST_FOREACH(follower, &watcher->followers, link)
	consider_event(follower, event);
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *watcher)
{
	inotify_read_events(fd, on_event, watcher);
	return 0;
}

static void free_watcher_if_unused(struct trace_set *set)
{
	struct path_watcher *watcher = set->path_watcher;

	if (!watcher || !LIST_EMPTY(&watcher->followers))
		return;
	sd_event_source_disable_unref(watcher->inotify);
	sd_event_source_disable_unref(watcher->mounts);
	free(MOVE(set->path_watcher));
}

/* Returns false with errno set. */
static bool open_watcher(struct trace_set *set)
{
	if (set->path_watcher)
		return true;

	struct path_watcher *watcher = set->path_watcher = NEW(struct path_watcher);
	watcher->mounts = mounts_source_new(set->event, on_mount, watcher);
	if (watcher->mounts)
		watcher->inotify = inotify_source_new(set->event, on_inotify, watcher);
	return watcher->inotify;
}

static const struct follower *find_follower(const struct follow *follow,
					    const struct script_file *file)
{
	VEC_FOR_EACH(follower, &follow->followers)
		if ((*follower)->file == file)
			return *follower;
	return NULL;
}

void follow_begin(struct follow *follow)
{
	struct trace *trace = follow->trace;
	struct trace_set *set = trace->set;

	VEC_FOR_EACH(target, &trace->bundle->targets) {
		struct script_file *file = script_file_find(&trace->files, target->name);

		/* A name under /proc is a process's own file, whatever comes to its path. */
		if (target->kind != TARGET_FILE || !file || find_follower(follow, file) ||
		    *file->path != '/' || !strncmp(file->name, "/proc/", strlen("/proc/")))
			continue;
		if (!open_watcher(set)) {
			trace_log(trace, LOG_WARNING, "cannot watch for a new %s: %m", file->path);
			return free_watcher_if_unused(set);
		}

		struct follower *follower = NEW(struct follower);
		*follower = (struct follower){
			.file = file,
			.armed = &follow->armed,
			.slot = trace->slot.id,
			.inotify = sd_event_source_get_io_fd(set->path_watcher->inotify),
			.follow = follow,
			.watch = -2,
			.needs_check = true,
		};
		VEC_PUSH(&follow->followers, follower);
		LIST_INSERT_HEAD(&set->path_watcher->followers, follower, link);
	}
}

void follow_cancel(struct follow *follow)
{
	job_cancel(MOVE(follow->arming));
	VEC_FOR_EACH(follower, &follow->followers) {
		LIST_REMOVE(*follower, link);
		job_cancel((*follower)->checking);
		buffer_release(&(*follower)->specs);
		free(*follower);
	}
	VEC_FREE(&follow->followers);
	free_watcher_if_unused(follow->trace->set);
}

/* In a worker, since arming a uprobe reads the file. */
static int arm(void *arg, struct worker *worker, struct error *error)
{
	const struct follower *follower = arg;
	const struct script_file *file = follower->file;
	AUTO(module_freep) struct module *module = NULL;
	int err = module_connect(&module, error);

	if (err)
		return err;
	if (was_armed(follower->armed, &file->version) &&
	    !module_slot_has_sites_in(module, follower->slot, file->fd))
		return 0;
	/* An earlier worker may have been killed after it had added them. */
	module_slot_drop_sites(module, follower->slot, file->fd);
	err = module_slot_add_sites(module, follower->slot, &follower->specs);
	return err ? error_set(error, err, "%s", module_reason(module)) : 0;
}

static void report(struct follower *follower, const char *problem)
{
	const char *path = follower->file->path;

	follower->is_unprobeable = problem;
	if (problem) {
		trace_log(follower->follow->trace, LOG_WARNING, "the new %s is not probed: %s",
			  path, problem);
	} else {
		follow_note_armed(follower->follow, &follower->file->version);
		log_info("Trace %s follows a new %s.", follower->follow->trace->name, path);
		trace_log(follower->follow->trace, LOG_WARNING,
			  "the new %s is probed from now on; any earlier hits in it were missed",
			  path);
	}
	trace_save_metadata(follower->follow->trace);
}

static void on_armed(void *arg, struct job_result *result)
{
	struct follower *follower = arg;

	follower->follow->arming = NULL;
	buffer_release(&follower->specs);
	report(follower, result->code ? result->message : NULL);
	trace_wake(follower->follow->trace);
}

static void start_arming(struct follower *follower)
{
	static const struct job_type type = { "tracectl-arm", arm, NULL, on_armed };
	struct follow *follow = follower->follow;
	struct trace *trace = follow->trace;
	const struct retranslations *later = translation_results(trace->translation);
	const struct script_file *file = follower->file;

	follower->changed_ns = 0;
	if (later->problem)
		return report(follower, later->problem);

	const struct bundle *bundle = later->bundles.items[later->bundles.count - 1];
	u32 target = bundle_find_target(bundle, TARGET_FILE, file->name);
	if (target == BUNDLE_NO_TARGET)
		return report(follower, "no probe point matches in it");

	sites_pack_file(trace, bundle, target, file->fd, &follower->specs);
	follow->arming = job_submit(trace->set->workers, &type, follower, JOB_URGENT, TIME_LIMIT);
	job_lend_fd(follow->arming, file->fd);
}

static void start_checking(struct follower *follower)
{
	static const struct job_type type = { "tracectl-look", check, NULL, on_check };
	struct workers *workers = follower->follow->trace->set->workers;

	follower->needs_check = follower->has_seen_mount = false;
	follower->checked_ns = now_ns();
	follower->check_is_for_write = MOVE_OUT(follower->was_written, false);
	follower->checking = job_submit(workers, &type, follower, JOB_WANTED, TIME_LIMIT);
	job_lend_fd(follower->checking, follower->inotify);
	job_lend_fd(follower->checking, follower->file->fd);
}

/* A module that comes has the script translated again, which needs the very same files. */
static bool is_needed(const struct follow *follow, const struct script_file *file)
{
	const struct follower *follower = find_follower(follow, file);

	if (follower && (follower->needs_check || follower->checking || follower->changed_ns))
		return true;
	return !file->version.inode && follow->trace->bundle->module_patterns.count;
}

/* An open file would keep its file system from being unmounted. */
static void close_idle_files(const struct follow *follow)
{
	const struct trace *trace = follow->trace;

	if (!trace->spec->options.background || trace->state != TRACE_RUNNING || follow->arming ||
	    translation_is_running(trace->translation))
		return;
	VEC_FOR_EACH(file, &trace->files)
		if ((*file)->fd >= 0 && !script_file_is_source(*file) && !is_needed(follow, *file))
			close(MOVE_FD((*file)->fd));
}

bool follow_is_idle(const struct follow *follow)
{
	VEC_FOR_EACH(follower, &follow->followers)
		if ((*follower)->checking)
			return false;
	return !follow->arming;
}

void follow_advance(struct follow *follow)
{
	struct trace *trace = follow->trace;

	close_idle_files(follow);
	VEC_FOR_EACH(entry, &follow->followers) {
		struct follower *follower = *entry;

		if (follower->checking || follow->arming)
			continue;
		if (follower->has_seen_mount && now_ns() < follower->checked_ns + MOUNT_PAUSE_NS)
			timer_fire_by(&trace->timer, follower->checked_ns + MOUNT_PAUSE_NS);
		else
			follower->needs_check |= follower->has_seen_mount;
		if (follower->needs_check)
			start_checking(follower);
		else if (follower->changed_ns && now_ns() < follower->changed_ns + QUIET_NS)
			timer_fire_by(&trace->timer, follower->changed_ns + QUIET_NS);
		else if (follower->changed_ns &&
			 translation_repeat(trace->translation, follower->changed_ns))
			start_arming(follower);
	}
}
