// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/manager.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "daemon/bus/server.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/host/kill_switch.h"
#include "daemon/loop/log.h"
#include "daemon/results/results.h"
#include "daemon/lifecycle/commands.h"
#include "daemon/trace/trace.h"

#define EVENTS_PER_READ 256
#define COLLECT_INTERVAL_NS (2 * NSEC_PER_SEC)
/* A short trace is over before it would gain anything from tables that it has not asked for. */
#define PRELOAD_DELAY_NS (500 * NSEC_PER_MSEC)
#define EXIT_TIME_LIMIT_NS (10 * NSEC_PER_SEC)

struct trace *manager_find_trace(const struct manager *manager, const char *name)
{
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (!trace->is_hidden && !strcmp(trace->name, name))
			break;
	return trace;
}

static void set_demand(struct manager *manager, bool may_begin_preloading)
{
	struct demand demand = { 0 };
	bool is_running = false;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link) {
		struct demand own = trace_demand(trace);

		demand.kernel.in_module |= own.kernel.in_module;
		demand.kernel.in_daemon |= own.kernel.in_daemon;
		demand.user.in_module |= own.user.in_module;
		demand.user.in_daemon |= own.user.in_daemon;
		is_running |= own.preloads;
	}
	demand.preloads =
		is_running && (may_begin_preloading || manager->mapped_objects.demand.preloads);
	if (is_running && !demand.preloads)
		timer_fire_by(&manager->preloader, now_ns() + PRELOAD_DELAY_NS);
	mapped_objects_set_demand(&manager->mapped_objects, &demand);
}

static void begin_preloading(void *manager)
{
	set_demand(manager, true);
}

static bool has_foreground_trace(const struct manager *manager)
{
	const struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace->stream)
			return true;
	return false;
}

static void exit_now(void *manager)
{
	sd_event_exit(((struct manager *)manager)->event, 0);
}

void manager_traces_changed(struct manager *manager)
{
	set_demand(manager, false);
	timer_fire_soon(&manager->kernel_modules_timer);
	if (manager->reconciler)
		timer_fire_soon(&manager->reconciler->timer);
	if (manager->is_exiting && !has_foreground_trace(manager))
		exit_now(manager);
}

/* The interval also covers a handler that had the place in hand, and has yet to publish. */
static void collect_mapped_objects(void *arg)
{
	struct manager *manager = arg;
	u64 before = now_ns() - COLLECT_INTERVAL_NS / 2;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
		before = min_t(u64, before, trace_oldest_record_ns(trace));
	mapped_objects_forget(&manager->mapped_objects,
			      min_t(u64, before, dumps_oldest_ns(manager)));
	if (manager->mapped_objects.gone_count)
		timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
}

static void on_mapped_object_changed(void *arg, const struct mapped_object *mapped)
{
	struct manager *manager = arg;
	struct trace *trace;

	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		timer_fire_soon(&manager->kernel_modules_timer);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE && manager->reconciler)
		reconciler_module_changed(manager->reconciler);
	if (mapped->gone_ns)
		timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
	TAILQ_FOREACH(trace, &manager->traces, link)
		if (MOVE_OUT(trace->waits_for_tables, false))
			trace_wake(trace);
}

static void handle_event(struct manager *manager, const struct tc_event *event)
{
	struct trace *trace;

	if (event->type == TC_EVENT_MAPPED_OBJECT) {
		mapped_objects_update(&manager->mapped_objects, event->id);
	} else if (event->type == TC_EVENT_MAPPED_OBJECT_GONE) {
		mapped_objects_note_gone(&manager->mapped_objects, event->id);
	} else {
		TAILQ_FOREACH(trace, &manager->traces, link) {
			if (!trace->has_slot || trace->slot.id != event->id)
				continue;
			trace->slot_has_changed |= event->type == TC_EVENT_SLOT;
			trace_wake(trace);
		}
	}
}

/* Returns true if there may be more. */
static bool read_some_events(struct manager *manager)
{
	struct tc_event events[EVENTS_PER_READ];
	ssize_t size = read(sd_event_source_get_io_fd(manager->watcher), events, sizeof(events));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++)
		handle_event(manager, &events[i]);
	return size > 0;
}

void manager_read_events(struct manager *manager)
{
	/* Bounded, since places may come as fast as they are read. */
	for (int reads = 0; reads < 64 && read_some_events(manager); reads++)
		;
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *manager)
{
	read_some_events(manager);
	return 0;
}

static int on_exit_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *arg)
{
	struct manager *manager = arg;
	struct trace *trace;

	sd_notify(false, "STOPPING=1");
	manager->is_exiting = true;
	bus_server_stop_listening(manager->bus);
	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace->stream)
			trace_fail(trace, "tracectld is being stopped");
	timer_fire_by(&manager->exit_deadline, now_ns() + EXIT_TIME_LIMIT_NS);
	manager_traces_changed(manager);
	return 0;
}

static int on_hang_up(sd_event_source *source, const struct signalfd_siginfo *info, void *manager)
{
	reconciler_reload(((struct manager *)manager)->reconciler);
	return 0;
}

static int start_loop(struct manager *manager, struct error *error)
{
	sigset_t handled;

	sigemptyset(&handled);
	sigaddset(&handled, SIGTERM);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGCHLD);
	sigprocmask(SIG_BLOCK, &handled, NULL);

	int err = sd_event_new(&manager->event);
	if (err >= 0)
		err = sd_event_set_watchdog(manager->event, true);
	if (err >= 0)
		err = sd_event_add_signal(manager->event, NULL, SIGTERM, on_exit_signal, manager);
	if (err >= 0)
		err = sd_event_add_signal(manager->event, NULL, SIGINT, on_exit_signal, manager);
	if (err >= 0)
		err = sd_event_add_signal(manager->event, NULL, SIGHUP, on_hang_up, manager);
	if (err < 0)
		return error_set(error, err, "cannot make an event loop: %s", strerror(-err));

	log_set_loop(manager->event);
	textfile_start(manager);
	timer_init(&manager->kernel_modules_timer, manager->event, kernel_modules_serve, manager);
	timer_init(&manager->collector, manager->event, collect_mapped_objects, manager);
	timer_init(&manager->preloader, manager->event, begin_preloading, manager);
	timer_init(&manager->exit_deadline, manager->event, exit_now, manager);
	return 0;
}

static int watch_module(struct manager *manager, struct error *error)
{
	int err = module_info(manager->module, &manager->info);

	if (err)
		return error_set(error, err, "%s", module_reason(manager->module));

	int fd = module_open_device(TC_IOC_WATCH, 0);
	if (fd < 0)
		return error_set(error, fd, "cannot watch /dev/" TC_DEVICE_NAME ": %s",
				 strerror(-fd));
	must_succeed(sd_event_add_io(manager->event, &manager->watcher, fd, EPOLLIN, on_events,
				     manager));
	must_succeed(sd_event_source_set_io_fd_own(manager->watcher, true));
	return 0;
}

static void take_over(struct manager *manager)
{
	manager->mapped_objects = (struct mapped_objects){
		.module = manager->module,
		.workers = &manager->workers,
		.folders = &manager->folders,
		.anchor_address = manager->info.anchor_address,
		.changed = on_mapped_object_changed,
		.arg = manager,
	};
	mapped_objects_init(&manager->mapped_objects);
	mapped_objects_restore(&manager->mapped_objects, manager->info.slots);
	traces_recover(manager);
	manager_read_events(manager);
	manager_traces_changed(manager);
	timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
}

int manager_new(struct manager **ret, struct error *error)
{
	AUTO(manager_freep) struct manager *manager = NEW(struct manager);

	manager->folders = (struct folders){ -1, -1, -1, -1, -1, -1, -1, -1, -1 };
	manager->is_disabled = kernel_command_line_disables_us();
	TAILQ_INIT(&manager->traces);

	int err = start_loop(manager, error);
	if (!err)
		err = workers_init(&manager->workers, manager->event, error);
	if (!err)
		err = folders_open(&manager->folders, &manager->workers.user_ids, error);
	if (!err)
		err = module_connect(&manager->module, error);
	if (!err)
		err = watch_module(manager, error);
	if (!err)
		err = bus_server_new(manager, &manager->bus, error);
	if (err)
		return err;

	take_over(manager);
	err = reconciler_new(manager, &manager->reconciler, error);
	if (err)
		return err;
	*ret = MOVE(manager);
	return 0;
}

void manager_free(struct manager *manager)
{
	reconciler_free(MOVE(manager->reconciler));
	while (!TAILQ_EMPTY(&manager->traces))
		trace_free(TAILQ_FIRST(&manager->traces));
	dumps_cancel(manager);
	textfile_stop(manager);
	bus_server_free(manager->bus);
	job_cancel(manager->companions.unloading);
	commands_free(manager->commands);
	stream_list_release(&manager->streams);
	mapped_objects_release(&manager->mapped_objects);
	workers_release(&manager->workers);
	folders_close(&manager->folders);
	timer_release(&manager->kernel_modules_timer);
	timer_release(&manager->collector);
	timer_release(&manager->preloader);
	timer_release(&manager->exit_deadline);
	sd_event_source_disable_unref(manager->watcher);
	module_free(manager->module);
	log_set_loop(NULL);
	sd_event_unref(manager->event);
	free(manager);
}
