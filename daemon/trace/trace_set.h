/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All traces and what they share. It hands them the module's events, and tells listeners. */
#pragma once

#include "daemon/objects/mapped_object.h"

struct trace;

/* Each may be NULL. None may add or remove a trace or a listener. */
struct trace_listener_ops {
	/* A trace has been translated, has started, is stopping or has gone. */
	void (*traces_changed)(void *arg);
	/* It has stopped, and is about to be freed or only waits for its client. May be repeated.
	 */
	void (*trace_detached)(void *arg, const struct trace *trace);
	/* Its rings have been opened or closed. */
	void (*output_changed)(void *arg, const struct trace *trace);
	/* It has come, gone, or got tables. */
	void (*object_changed)(void *arg, const struct mapped_object *mapped);
};

struct trace_listener {
	LIST_ENTRY(trace_listener) link;
	const struct trace_listener_ops *ops;
	void *arg;
};

struct trace_set {
	sd_event *event;
	struct module *module;
	struct workers *workers;
	const struct folders *folders;
	struct tc_info info;   /* as at the start */
	bool assumptions_hold; /* all of the module's, and it has been told so */
	struct mapped_objects mapped_objects;
	TAILQ_HEAD(trace_list, trace) traces; /* sorted by name */

	sd_event_source *module_events;
	LIST_HEAD(, trace_listener) listeners;

	/* Each is private to one file, and NULL while no trace needs it. */
	struct companions *companions;	   /* translation/companions.c */
	struct path_watcher *path_watcher; /* sites/follow.c */
	struct unit_events *unit_events;   /* lifecycle/scope.c */
	struct commands *commands;	   /* lifecycle/commands.c */
};

/* The arguments outlive the set. Restores the mapped objects that the last daemon knew. */
int trace_set_new(struct module *module, struct workers *workers, const struct folders *folders,
		  struct trace_set **ret, struct error *error);
/* It has no trace and no listener left. Accepts NULL. */
void trace_set_free(struct trace_set *set);

/* These two leave out the traces that are hidden. */
struct trace *trace_set_find(const struct trace_set *set, const char *name);
u32 trace_set_count(const struct trace_set *set);

/* Handles the module's events that are ready, without waiting. */
void trace_set_read_events(struct trace_set *set);

void trace_set_listen(struct trace_set *set, struct trace_listener *listener,
		      const struct trace_listener_ops *ops, void *arg);
/* Accepts a zeroed listener. */
void trace_set_unlisten(struct trace_listener *listener);

/* Calls one of the trace_listener_ops of each listener. */
#define TRACE_SET_NOTIFY(set, op, ...)                           \
	do {                                                     \
		const struct trace_listener *each;               \
                                                                 \
		LIST_FOREACH(each, &(set)->listeners, link)      \
		if (each->ops->op)                               \
			each->ops->op(each->arg, ##__VA_ARGS__); \
	} while (0)
