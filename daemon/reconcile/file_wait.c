// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/file_wait.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "daemon/host/roots.h"

#define TIME_LIMIT 20
#define MIN_PAUSE_NS (300 * NSEC_PER_MSEC)
#define MAX_PAUSE_NS (5 * NSEC_PER_SEC)
#define POLL_NS (30 * NSEC_PER_SEC)
#define EVENTS (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ATTRIB)

struct file_waiter {
	LIST_ENTRY(file_waiter) link;
	struct file_wait *file_wait;
	struct arena arena;
	path_state_list files;
	void (*changed)(void *arg);
	void *arg;
};

static bool has_changed(int inotify, const struct path_state *file)
{
	AUTO(freep) char *inside = xasprintf("%s/", file->path);

	if (inotify >= 0)
		host_watch_folders(inotify, inside, EVENTS);

	AUTO(closep) int fd = host_open(file->path);
	struct file_version version = file_version_of(fd);
	return memcmp(&version, &file->version, sizeof(version)) != 0;
}

/* In a worker. Gives a byte for each waiter. */
static int check(void *arg, struct worker *worker, struct error *error)
{
	const struct file_wait *file_wait = arg;
	AUTO(buffer_release) struct buffer changes = { 0 };
	const struct file_waiter *waiter;

	LIST_FOREACH(waiter, &file_wait->waiters, link)
	{
		char *is_changed = buffer_extend(&changes, 1);

		VEC_FOR_EACH(file, &waiter->files)
			*is_changed |= has_changed(file_wait->inotify_fd, file);
	}
	return worker_give_bytes(changes.data, changes.size, error);
}

static void on_check(void *arg, struct job_result *result)
{
	struct file_wait *file_wait = arg;
	struct file_waiter *waiter = LIST_FIRST(&file_wait->waiters), *next;
	struct iovec changes;

	file_wait->checking = NULL;
	timer_fire_by(&file_wait->timer, now_ns() + POLL_NS);
	if (result->code || job_map_result(result->fd, &changes))
		return;
	for (size_t i = 0; waiter && i < changes.iov_len; i++, waiter = next) {
		next = LIST_NEXT(waiter, link);
		if (((const char *)changes.iov_base)[i])
			waiter->changed(waiter->arg);
	}
	munmap(changes.iov_base, changes.iov_len);
}

/* A file that is being written gets a moment, and a busy folder costs little. */
static void check_soon(struct file_wait *file_wait)
{
	u64 now = now_ns();

	if (now > file_wait->checked_ns + file_wait->pause_ns)
		file_wait->pause_ns = MIN_PAUSE_NS;
	timer_fire_by(&file_wait->timer, now + file_wait->pause_ns);
}

static bool is_of_interest(const struct file_wait *file_wait, const struct inotify_event *event)
{
	const struct file_waiter *waiter;

	LIST_FOREACH(waiter, &file_wait->waiters, link)
	VEC_FOR_EACH(file, &waiter->files)
		if (event->len && (file->is_folder ? event->mask & (IN_CREATE | IN_MOVED_TO) :
						     path_has_component(file->path, event->name)))
			return true;
	return event->mask & IN_Q_OVERFLOW;
}

static void on_event(const struct inotify_event *event, void *file_wait)
{
	if (is_of_interest(file_wait, event))
		check_soon(file_wait);
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *file_wait)
{
	inotify_read_events(fd, on_event, file_wait);
	return 0;
}

static int on_mount(sd_event_source *source, int fd, uint32_t events, void *file_wait)
{
	check_soon(file_wait);
	return 0;
}

static void start_checking(void *arg)
{
	static const struct job_type type = { "tracectl-await", check, NULL, on_check };
	struct file_wait *file_wait = arg;

	if (LIST_EMPTY(&file_wait->waiters))
		return;
	if (file_wait->checking) {
		check_soon(file_wait);
		return;
	}
	file_wait->checked_ns = now_ns();
	file_wait->pause_ns = min_t(u64, file_wait->pause_ns * 3 / 2, MAX_PAUSE_NS);
	if (!file_wait->inotify)
		file_wait->inotify =
			inotify_source_new(file_wait->workers->event, on_inotify, file_wait);
	if (!file_wait->mounts)
		file_wait->mounts =
			mounts_source_new(file_wait->workers->event, on_mount, file_wait);
	file_wait->inotify_fd =
		file_wait->inotify ? sd_event_source_get_io_fd(file_wait->inotify) : -1;
	file_wait->checking =
		job_submit(file_wait->workers, &type, file_wait, JOB_WANTED, TIME_LIMIT);
	job_lend_fd(file_wait->checking, file_wait->inotify_fd);
}

/* The result of a check that is under way would no longer fit the list. */
static void note_new_list(struct file_wait *file_wait)
{
	job_cancel(MOVE(file_wait->checking));
	if (!LIST_EMPTY(&file_wait->waiters))
		return check_soon(file_wait);
	file_wait->inotify = sd_event_source_disable_unref(file_wait->inotify);
	file_wait->mounts = sd_event_source_disable_unref(file_wait->mounts);
}

struct file_waiter *file_waiter_new(struct file_wait *file_wait, const path_state_list *files,
				    void (*changed)(void *arg), void *arg)
{
	struct file_waiter *waiter = NEW(struct file_waiter);

	*waiter = (struct file_waiter){ .file_wait = file_wait, .changed = changed, .arg = arg };
	VEC_FOR_EACH(file, files) {
		struct path_state copy = *file;

		copy.path = arena_strdup(&waiter->arena, file->path);
		VEC_PUSH_IN(&waiter->arena, &waiter->files, copy);
	}
	LIST_INSERT_HEAD(&file_wait->waiters, waiter, link);
	note_new_list(file_wait);
	return waiter;
}

void file_waiter_free(struct file_waiter *waiter)
{
	if (!waiter)
		return;
	LIST_REMOVE(waiter, link);
	note_new_list(waiter->file_wait);
	arena_release(&waiter->arena);
	free(waiter);
}

void file_wait_init(struct file_wait *file_wait, struct workers *workers)
{
	*file_wait = (struct file_wait){ .workers = workers };
	timer_init(&file_wait->timer, workers->event, start_checking, file_wait);
}

void file_wait_release(struct file_wait *file_wait)
{
	timer_release(&file_wait->timer);
}
