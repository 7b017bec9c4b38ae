/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace: one script, from its request to the end of its output. Whatever happens to a trace only
 * sets a field and calls trace_wake(). On the next turn of the loop, daemon/lifecycle/lifecycle.c
 * takes it as far as it can go. So nothing is freed under a caller.
 *
 * Any file may read a trace. Only this folder and lifecycle.c write to one, except that each part
 * keeps its own pointer at the end of the struct.
 */
#pragma once

#include "daemon/trace/client_pids.h"
#include "daemon/trace/files.h"
#include "daemon/trace/owner.h"
#include "daemon/trace/report.h"
#include "daemon/trace/trace_set.h"
#include "lib/config/spec.h"

/* Before a request is repeated that has failed for want of memory. */
#define TRACE_RETRY_NS NSEC_PER_SEC

/* A trace only moves down this list. It can go to TRACE_STOPPING from any state. */
enum trace_state {
	TRACE_INACTIVE, /* not launched; it lists a config whose trace is not armed */
	TRACE_TRANSLATING,
	TRACE_LOADING,	  /* waits for its scope, its embedded C and the kernel's tables */
	TRACE_PREPARING,  /* waits for the module to prepare the slot */
	TRACE_PRELOADING, /* waits for the tables that its first hit will need */
	TRACE_PREPARED,	  /* waits for its owner */
	TRACE_STARTING,	  /* waits for the begin probes, and for arming */
	TRACE_RUNNING,
	TRACE_STOPPING, /* waits for the end probes, and for its output to drain */
};

/* The sites that the slot was given after those of the first bundle. */
struct added_sites {
	string_list points;  /* that the first bundle lacks, numbered on from its sites */
	VEC(u32) module_ids; /* the mapped objects of kernel modules that need no more sites */
};

struct trace {
	TAILQ_ENTRY(trace) link;
	struct trace_set *set;
	const char *name;
	const struct trace_spec *spec;
	const struct trace_owner_ops *owner_ops; /* never NULL */
	void *owner;

	enum trace_state state;
	struct timer timer;
	bool waits_for_tables;
	bool is_hidden; /* another version is listed under its name, or will be */
	bool wants_stop, wants_force;
	bool was_started, has_run;
	bool has_failed, failure_is_transient;
	char *message; /* the last error, or NULL */

	struct bundle *bundle; /* the slot's; NULL before the first translation has ended */
	bool has_slot, slot_is_stale;
	struct tc_slot_info slot;

	/* Saved with the slot, as the spec and the bundle are; see metadata.h. */
	struct arena arena;
	script_file_list files;
	struct client_pids pids;
	struct added_sites added;
	struct trace_reported reported;

	/* Each is private to the file of its name. */
	struct translation *translation;
	struct pending_companion *companion; /* or NULL */
	struct table_wait *table_wait;
	struct scope *scope; /* or NULL */
	struct follow *follow;
	struct descendants *descendants;
	struct reader *reader; /* or NULL */
};

static inline void trace_wake(struct trace *trace)
{
	timer_fire_soon(&trace->timer);
}

/* Has it woken when the tables of any mapped object have changed. */
static inline void trace_wait_for_tables(struct trace *trace)
{
	trace->waits_for_tables = true;
}

/* True from when its slot has its first sites until it is told to stop. */
static inline bool trace_takes_sites(const struct trace *trace)
{
	return trace->has_slot && trace->bundle && !trace->wants_stop &&
	       trace->state != TRACE_STOPPING;
}

static inline bool trace_has_client(const struct trace *trace)
{
	return trace->owner_ops->write;
}

/* Does nothing without a client. */
static inline void trace_write(const struct trace *trace, enum trace_channel channel,
			       const char *data, size_t size)
{
	if (trace_has_client(trace))
		trace->owner_ops->write(trace->owner, channel, data, size);
}

static inline bool trace_client_is_full(const struct trace *trace)
{
	return trace_has_client(trace) && trace->owner_ops->is_full(trace->owner);
}

/* Releases the old owner. ops is NULL for none. */
void trace_set_owner(struct trace *trace, const struct trace_owner_ops *ops, void *owner);
void trace_hide(struct trace *trace, bool is_hidden);

/* Unless forced, the end probes run. */
void trace_stop(struct trace *trace, bool force);
/* Reports the error, and stops the trace with exit status 1. */
PRINTF_LIKE(2, 3) void trace_fail(struct trace *trace, const char *format, ...);
/* Likewise, after diagnostics that have given the reason. */
void trace_fail_silently(struct trace *trace);
/* Goes with a failure: whether another attempt to arm the trace may succeed. */
void trace_mark_transient(struct trace *trace, bool is_transient);

/* Reads the slot's state and counters: now, or on the trace's next turn. */
void trace_refresh(struct trace *trace);
void trace_refresh_soon(struct trace *trace);

/* These two take over their argument. A bundle file adds to the spec, by way of a new one. */
void trace_replace_spec(struct trace *trace, const struct trace_spec *spec);
void trace_set_bundle(struct trace *trace, struct bundle *bundle);

/* Returns the site number of the point. */
u32 trace_add_point(struct trace *trace, const char *point);
/* The module needs no more sites. Also forgets those that have gone. */
void trace_add_module(struct trace *trace, u32 mapped_object_id);
