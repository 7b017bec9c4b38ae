// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/file_wait.h"

#include <sys/mman.h>

#include "daemon/host/roots.h"
#include "daemon/host/watches.h"

#define TIME_LIMIT 20
#define MIN_PAUSE_NS (300 * NSEC_PER_MSEC)
#define MAX_PAUSE_NS (5 * NSEC_PER_SEC)
#define POLL_NS (30 * NSEC_PER_SEC)
#define EVENTS (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ATTRIB)

struct waiter {
	LIST_ENTRY(waiter) link;
	struct awaiting *awaiting;
	struct arena arena;
	sighting_list files;
	void (*changed)(void *arg);
	void *arg;
};

static bool has_changed(int inotify, const struct file_sighting *file)
{
	AUTO(freep) char *inside = xasprintf("%s/", file->path);

	if (inotify >= 0)
		host_watch_folders(inotify, inside, EVENTS);

	AUTO(closep) int fd = host_open(file->path);
	struct file_version version = file_version_of(fd);
	return memcmp(&version, &file->version, sizeof(version)) != 0;
}

/* In a worker. Gives a byte for each waiter. */
static int look(void *arg, struct worker *worker, struct error *error)
{
	const struct awaiting *awaiting = arg;
	AUTO(buffer_release) struct buffer changes = { 0 };
	const struct waiter *waiter;

	LIST_FOREACH(waiter, &awaiting->waiters, link)
	{
		char *is_changed = buffer_extend(&changes, 1);

		VEC_FOR_EACH(file, &waiter->files)
			*is_changed |= has_changed(awaiting->inotify_fd, file);
	}
	return worker_give_bytes(changes.data, changes.size, error);
}

static void on_look(void *arg, struct job_result *result)
{
	struct awaiting *awaiting = arg;
	struct waiter *waiter = LIST_FIRST(&awaiting->waiters), *next;
	struct iovec changes;

	awaiting->looking = NULL;
	timer_fire_by(&awaiting->timer, now_ns() + POLL_NS);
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
static void look_soon(struct awaiting *awaiting)
{
	u64 now = now_ns();

	if (now > awaiting->looked_ns + awaiting->pause_ns)
		awaiting->pause_ns = MIN_PAUSE_NS;
	timer_fire_by(&awaiting->timer, now + awaiting->pause_ns);
}

static bool is_of_interest(const struct awaiting *awaiting, const struct inotify_event *event)
{
	const struct waiter *waiter;

	LIST_FOREACH(waiter, &awaiting->waiters, link)
	VEC_FOR_EACH(file, &waiter->files)
		if (event->len && (file->is_folder ? event->mask & (IN_CREATE | IN_MOVED_TO) :
						     path_has_component(file->path, event->name)))
			return true;
	return event->mask & IN_Q_OVERFLOW;
}

static void on_event(const struct inotify_event *event, void *awaiting)
{
	if (is_of_interest(awaiting, event))
		look_soon(awaiting);
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *awaiting)
{
	inotify_read_events(fd, on_event, awaiting);
	return 0;
}

static int on_mount(sd_event_source *source, int fd, uint32_t events, void *awaiting)
{
	look_soon(awaiting);
	return 0;
}

static void start_looking(void *arg)
{
	static const struct job_type type = { "tracectl-await", look, NULL, on_look };
	struct awaiting *awaiting = arg;

	if (LIST_EMPTY(&awaiting->waiters))
		return;
	if (awaiting->looking) {
		look_soon(awaiting);
		return;
	}
	awaiting->looked_ns = now_ns();
	awaiting->pause_ns = min_t(u64, awaiting->pause_ns * 3 / 2, MAX_PAUSE_NS);
	if (!awaiting->inotify)
		awaiting->inotify =
			inotify_source_new(awaiting->workers->event, on_inotify, awaiting);
	if (!awaiting->mounts)
		awaiting->mounts = mounts_source_new(awaiting->workers->event, on_mount, awaiting);
	awaiting->inotify_fd =
		awaiting->inotify ? sd_event_source_get_io_fd(awaiting->inotify) : -1;
	awaiting->looking = job_submit(awaiting->workers, &type, awaiting, JOB_WANTED, TIME_LIMIT);
	job_lend_fd(awaiting->looking, awaiting->inotify_fd);
}

/* The answer of a look that is under way would no longer fit the list. */
static void note_new_list(struct awaiting *awaiting)
{
	job_cancel(MOVE(awaiting->looking));
	if (!LIST_EMPTY(&awaiting->waiters))
		return look_soon(awaiting);
	awaiting->inotify = sd_event_source_disable_unref(awaiting->inotify);
	awaiting->mounts = sd_event_source_disable_unref(awaiting->mounts);
}

struct waiter *waiter_new(struct awaiting *awaiting, const sighting_list *files,
			  void (*changed)(void *arg), void *arg)
{
	struct waiter *waiter = NEW(struct waiter);

	*waiter = (struct waiter){ .awaiting = awaiting, .changed = changed, .arg = arg };
	VEC_FOR_EACH(file, files) {
		struct file_sighting copy = *file;

		copy.path = arena_strdup(&waiter->arena, file->path);
		VEC_PUSH_IN(&waiter->arena, &waiter->files, copy);
	}
	LIST_INSERT_HEAD(&awaiting->waiters, waiter, link);
	note_new_list(awaiting);
	return waiter;
}

void waiter_free(struct waiter *waiter)
{
	if (!waiter)
		return;
	LIST_REMOVE(waiter, link);
	note_new_list(waiter->awaiting);
	arena_release(&waiter->arena);
	free(waiter);
}

void awaiting_init(struct awaiting *awaiting, struct workers *workers)
{
	*awaiting = (struct awaiting){ .workers = workers };
	timer_init(&awaiting->timer, workers->event, start_looking, awaiting);
}

void awaiting_release(struct awaiting *awaiting)
{
	timer_release(&awaiting->timer);
}
