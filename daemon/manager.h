/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The manager owns all of the daemon's state, and passes the module's events to its parts. */
#pragma once

#include "daemon/bus/stream.h"
#include "daemon/objects/mapped_object.h"
#include "daemon/translation/companions.h"

struct trace;

struct manager {
	sd_event *event;
	struct module *module;
	struct tc_info info; /* as at the start */
	struct folders folders;
	struct workers workers;
	struct mapped_objects mapped_objects;
	struct companions companions;

	TAILQ_HEAD(trace_list, trace) traces; /* sorted by name */
	struct stream_list streams;
	struct bus_server *bus;
	struct reconciler *reconciler;
	struct dump_call *dumps;
	struct textfile *textfile;
	struct commands *commands; /* NULL while there are none */
	sd_event_source *inotify;  /* NULL while no trace follows a path */
	sd_event_source *mounts;   /* likewise */
	u32 follower_count;
	struct unit_events *unit_events; /* NULL while no trace has a scope */

	sd_event_source *watcher;
	struct timer kernel_modules_timer, collector, preloader, exit_deadline;
	bool is_exiting;
	bool is_disabled; /* by the kernel command line */
};

int manager_new(struct manager **ret, struct error *error);
/* Background slots go on running, for the next daemon to adopt. */
void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free)

/* Among those that are not hidden. */
struct trace *manager_find_trace(const struct manager *manager, const char *name);
/* Call when a trace has come, started or gone. */
void manager_traces_changed(struct manager *manager);
/* Handles the module's events that are ready, without waiting. */
void manager_read_events(struct manager *manager);
