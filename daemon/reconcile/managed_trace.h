/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One name in the config files, and the owner of its traces. A new version is armed, unlisted,
 * beside the one that runs, and replaces it only once it runs itself.
 */
#pragma once

#include "daemon/reconcile/reconciler.h"
#include "daemon/trace/trace.h"
#include "lib/config/definition.h"

/* Of the version that is wanted. An older one may run meanwhile. */
enum managed_trace_state {
	MANAGED_QUEUED,
	MANAGED_ARMING,
	MANAGED_ARMED,
	MANAGED_WAITING, /* for a program or module */
	MANAGED_FAILED,
	MANAGED_HELD,	  /* by the crash guard */
	MANAGED_DISABLED, /* by the kernel command line */
	MANAGED_EXITED,
	MANAGED_DETACHED,
	MANAGED_DROPPED, /* no config wants it */
};

struct managed_trace {
	TAILQ_ENTRY(managed_trace) link;
	struct reconciler *reconciler;
	char *name;
	enum managed_trace_state state;
	char *problem; /* why the wanted version does not run; or NULL */
	bool is_problem_logged, lacks_module, is_in_reading;
	const char *change; /* what the latest reload did to it; or NULL */

	struct arena arena; /* holds the definition */
	struct trace_definition definition;
	char *exited_version; /* the fingerprint of one that ended by itself; or NULL */

	struct trace *running, *attempt;
	struct trace *placeholder; /* is listed while there is neither */
	bool running_is_outdated;  /* what it probes has been rebuilt */
	struct file_waiter *waiter;
	u32 failures; /* transient ones, in a row */
	u64 retry_ns; /* after the last of those; or 0 */
};

/* NULL if the trace has another owner, or none. */
struct managed_trace *managed_trace_of(const struct trace *trace);
const char *managed_trace_state_name(const struct managed_trace *managed);
/* An operator is about to stop every trace of that name. They stay stopped until a reload. */
void managed_trace_detach(struct managed_trace *managed);

/* The rest is for the reconciler. */

/* Makes it if there is none. */
struct managed_trace *managed_trace_named(struct reconciler *reconciler, const char *name);
void managed_trace_free(struct managed_trace *managed);
/* Takes a trace that the last daemon armed from a config file. */
void managed_trace_recover(struct reconciler *reconciler, struct trace *trace);
/* definition is copied, and NULL if there is none. Only an operator's reload undoes a detach. */
void managed_trace_define(struct managed_trace *managed, struct trace_definition *definition,
			  bool is_asked_for);
void managed_trace_retry(struct managed_trace *managed);
void managed_trace_advance(struct managed_trace *managed);
