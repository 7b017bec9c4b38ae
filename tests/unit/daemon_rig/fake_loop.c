// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/daemon_rig/fake_loop.h"

#include <fcntl.h>
#include <poll.h>

#include "base/vec.h"
#include "daemon/host/kill_switch.h"
#include "daemon/host/unit_events.h"
#include "daemon/host/watches.h"
#include "daemon/loop/log.h"
#include "tests/unit/support/common.h"

/* A source always owns its descriptor. */
struct sd_event_source {
	int fd;
	sd_event_io_handler_t callback;
	void *arg;
};

struct fake_host fake_host;

static u64 clock_ns = 1000 * NSEC_PER_SEC;
static VEC(struct timer *) timers;
static VEC(sd_event_source *) sources;

/* The clock creeps, as the daemon compares the times of events that follow each other. */
u64 now_ns(void)
{
	return ++clock_ns;
}

void fake_set_clock(u64 time_ns)
{
	clock_ns = max_t(u64, clock_ns, time_ns);
}

void must_succeed(int result)
{
	assert_true(result >= 0);
}

void timer_init(struct timer *timer, sd_event *event, void (*fire)(void *arg), void *arg)
{
	*timer = (struct timer){ .due_ns = U64_MAX, .fire = fire, .arg = arg };
	VEC_PUSH(&timers, timer);
}

void timer_release(struct timer *timer)
{
	VEC_FOR_EACH(each, &timers)
		if (*each == timer)
			*each = timers.items[--timers.count];
}

void timer_fire_by(struct timer *timer, u64 due_ns)
{
	/* Of those that are due at once, the one that was set first goes first. */
	timer->due_ns = min_t(u64, timer->due_ns, max_t(u64, due_ns, now_ns()));
}

bool fake_fire_timer(u64 until_ns)
{
	struct timer *first = NULL;

	VEC_FOR_EACH(each, &timers)
		if (!first || (*each)->due_ns < first->due_ns)
			first = *each;
	if (!first || first->due_ns > max_t(u64, until_ns, clock_ns))
		return false;
	fake_set_clock(MOVE_OUT(first->due_ns, U64_MAX));
	first->fire(first->arg);
	return true;
}

u32 fake_loop_users(void)
{
	return timers.count + sources.count;
}

int sd_event_add_io(sd_event *e, sd_event_source **s, int fd, uint32_t events,
		    sd_event_io_handler_t callback, void *userdata)
{
	*s = xmemdup(&(sd_event_source){ fd, callback, userdata }, sizeof(**s));
	VEC_PUSH(&sources, *s);
	return 0;
}

void fake_poll_sources(void)
{
	VEC_FOR_EACH(each, &sources) {
		sd_event_source *source = *each;

		if (poll(&(struct pollfd){ .fd = source->fd, .events = POLLIN }, 1, 0) > 0)
			source->callback(source, source->fd, EPOLLIN, source->arg);
	}
}

int sd_event_source_set_io_fd_own(sd_event_source *s, int own)
{
	return 0;
}

int sd_event_source_get_io_fd(sd_event_source *s)
{
	return s->fd;
}

sd_event_source *sd_event_source_disable_unref(sd_event_source *s)
{
	VEC_FOR_EACH(each, &sources)
		if (*each == s)
			*each = sources.items[--sources.count];
	if (s)
		close(s->fd);
	free(s);
	return NULL;
}

void log_message(int priority, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);
	buffer_printf(&fake_host.log, "%s\n", message);
}

void log_about_trace(const char *name, int priority, const char *id, const char *message,
		     struct buffer *fields)
{
	buffer_printf(&fake_host.log, "%s: %s\n", name, message);
	if (fields)
		buffer_release(fields);
}

struct journal_writer *log_writer(void)
{
	return NULL;
}

void log_flush(void)
{
}

bool kernel_command_line_disables_us(void)
{
	return fake_host.is_disabled;
}

bool emergency_stop_is_in_force(void)
{
	return fake_host.has_emergency_stop;
}

void emergency_stop_lift(void)
{
	fake_host.has_emergency_stop = false;
}

struct unit_events *unit_events_new(sd_event *event, void (*changed)(void *arg, const char *unit),
				    void *arg)
{
	fake_host.units_changed = changed;
	fake_host.units_arg = arg;
	return (struct unit_events *)&fake_host;
}

void unit_events_free(struct unit_events *self)
{
	fake_host.units_changed = NULL;
}

/* By the linker's --wrap: a test never reaches the real host's files or mounts. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wrap_host_open(const char *path)
{
	AUTO(freep) char *inside = xasprintf("%s%s", fake_host.root, path);
	int fd = open(inside, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void __wrap_host_watch_folders(int inotify, const char *path, u32 events)
{
	inotify_add_watch(inotify, fake_host.root, events);
}

sd_event_source *__wrap_mounts_source_new(sd_event *event, sd_event_io_handler_t on_change,
					  void *arg)
{
	return inotify_source_new(event, on_change, arg);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
