// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/manager.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "daemon/bus/server.h"
#include "daemon/lifecycle/reader.h"
#include "daemon/lifecycle/supervisor.h"
#include "daemon/loop/log.h"
#include "daemon/reconcile/reconciler.h"
#include "daemon/results/textfile.h"

#define COLLECT_INTERVAL_NS (2 * NSEC_PER_SEC)
#define EXIT_TIME_LIMIT_NS (10 * NSEC_PER_SEC)

struct manager {
	sd_event *event;
	struct workers workers;
	struct folders folders;
	struct module *module;
	struct trace_set *traces;
	struct supervisor *supervisor;
	struct dumps *dumps;
	struct textfile *textfile;
	struct reconciler *reconciler;
	struct bus_server *bus;

	struct trace_listener listener;
	struct timer collector, exit_deadline;
	bool is_exiting;
};

/*
 * Forgets the mapped objects that no record and no dump can refer to any more. The interval also
 * covers a handler that has looked one up, and has yet to publish its record.
 */
static void collect_mapped_objects(void *arg)
{
	struct manager *manager = arg;
	struct mapped_objects *mapped_objects = &manager->traces->mapped_objects;
	u64 before = now_ns() - COLLECT_INTERVAL_NS / 2;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces->traces, link)
		before = min_t(u64, before, reader_oldest_record_ns(trace));
	mapped_objects_forget(mapped_objects, min_t(u64, before, dumps_oldest_ns(manager->dumps)));
	if (mapped_objects->gone_count)
		timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
}

static void on_object_changed(void *arg, const struct mapped_object *mapped)
{
	struct manager *manager = arg;

	if (mapped->gone_ns)
		timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
}

static void exit_now(void *manager)
{
	sd_event_exit(((struct manager *)manager)->event, 0);
}

static void exit_once_clients_are_gone(void *arg)
{
	struct manager *manager = arg;
	const struct trace *trace;

	if (!manager->is_exiting)
		return;
	TAILQ_FOREACH(trace, &manager->traces->traces, link)
		if (trace_has_client(trace))
			return;
	exit_now(manager);
}

static int on_exit_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *arg)
{
	struct manager *manager = arg;
	struct trace *trace;

	sd_notify(false, "STOPPING=1");
	manager->is_exiting = true;
	bus_server_stop_listening(manager->bus);
	reconciler_stop(manager->reconciler);
	TAILQ_FOREACH(trace, &manager->traces->traces, link)
		if (trace_has_client(trace))
			trace_fail(trace, EXITING_REASON);
	timer_fire_by(&manager->exit_deadline, now_ns() + EXIT_TIME_LIMIT_NS);
	exit_once_clients_are_gone(manager);
	return 0;
}

static int on_hang_up(sd_event_source *source, const struct signalfd_siginfo *info, void *manager)
{
	reconciler_reload(((struct manager *)manager)->reconciler, NULL, NULL);
	return 0;
}

/* The first client should find the traces of the config files listed. */
static void on_config_read(void *manager)
{
	bus_server_listen(((struct manager *)manager)->bus);
}

static void on_ready(void *manager)
{
	sd_notify(false, "READY=1");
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
	timer_init(&manager->collector, manager->event, collect_mapped_objects, manager);
	timer_init(&manager->exit_deadline, manager->event, exit_now, manager);
	return 0;
}

int manager_new(struct manager **ret, struct error *error)
{
	static const struct trace_listener_ops listener_ops = {
		.traces_changed = exit_once_clients_are_gone,
		.object_changed = on_object_changed,
	};
	static const struct reconciler_ops reconciler_ops = { on_config_read, on_ready };
	AUTO(manager_freep) struct manager *manager = NEW(struct manager);

	manager->folders = (struct folders){ -1, -1, -1, -1, -1, -1, -1, -1, -1 };

	int err = start_loop(manager, error);
	if (!err)
		err = workers_init(&manager->workers, manager->event, error);
	if (!err)
		err = folders_open(&manager->folders, &manager->workers.user_ids, error);
	if (!err)
		err = module_connect(&manager->module, error);
	if (!err)
		err = bus_take_socket(error);
	if (!err)
		err = trace_set_new(manager->module, &manager->workers, &manager->folders,
				    &manager->traces, error);
	if (err)
		return err;

	trace_set_listen(manager->traces, &manager->listener, &listener_ops, manager);
	timer_fire_by(&manager->collector, now_ns() + COLLECT_INTERVAL_NS);
	manager->supervisor = supervisor_new(manager->traces);
	manager->dumps = dumps_new(manager->traces);
	manager->textfile = textfile_new(manager->traces, manager->dumps);
	err = reconciler_new(manager->traces, &reconciler_ops, manager, &manager->reconciler,
			     error);
	if (err)
		return err;
	manager->bus = bus_server_new(manager->traces, manager->reconciler, manager->dumps);
	*ret = MOVE(manager);
	return 0;
}

void manager_free(struct manager *manager)
{
	trace_set_unlisten(&manager->listener);
	reconciler_free(manager->reconciler);
	textfile_free(manager->textfile);
	dumps_free(manager->dumps);
	supervisor_free(manager->supervisor);
	bus_server_free(manager->bus);
	trace_set_free(manager->traces);
	module_free(manager->module);
	folders_close(&manager->folders);
	workers_release(&manager->workers);
	timer_release(&manager->collector);
	timer_release(&manager->exit_deadline);
	log_set_loop(NULL);
	sd_event_unref(manager->event);
	free(manager);
}

int manager_run(struct manager *manager)
{
	return sd_event_loop(manager->event);
}
