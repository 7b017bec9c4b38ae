/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Configured traces. reload.c reads what is wanted, and configured.c brings one name there. A new
 * version is armed, unlisted, beside the one that runs, and replaces it only once it runs itself.
 * As with traces, what happens only sets fields; the configuration's timer then acts on them.
 */
#pragma once

#include <systemd/sd-bus.h>

#include "lib/config/definition.h"
#include "daemon/reconcile/file_wait.h"
#include "daemon/reconcile/crash_guard.h"

/* Of the version that is wanted. An older one may run meanwhile. */
enum managed_trace_state {
	MANAGED_QUEUED,
	MANAGED_ARMING,
	MANAGED_ARMED,
	MANAGED_WAITING, /* for a program or module */
	MANAGED_FAILED,
	MANAGED_HELD,
	MANAGED_DISABLED,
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
	struct file_waiter *waiter;
	u32 failures; /* transient ones, in a row */
	u64 retry_ns; /* after the last of those; or 0 */
};

struct reconciler {
	struct manager *manager;
	TAILQ_HEAD(, managed_trace) traces;
	struct table by_name;
	u32 translating_count; /* of attempts; counted anew on each turn */
	struct crash_guard crash_guard;
	struct file_wait file_wait;
	struct timer timer;

	struct job *reading;
	bool is_reading_asked_for;	   /* by an operator, not by the daemon's start */
	u32 reading_failures;		   /* transient ones, in a row */
	u64 reading_retry_ns;		   /* after the last of those; or 0 */
	bool wants_reading, has_been_read; /* again; at all */
	VEC(sd_bus_message *) early_calls; /* of Reload(), which came after the reading began */
	VEC(sd_bus_message *) calls;
	u64 listen_deadline_ns, boot_deadline_ns; /* 0 once they have been served */
};

/* When to try again after so many transient failures in a row. */
static inline u64 reconciler_retry_ns(u32 failures)
{
	return now_ns() + backoff_ns(failures, 2 * NSEC_PER_SEC, 600 * NSEC_PER_SEC);
}

/* reload.c */

/* Takes charge of the adopted traces, and arms the rest. Tells systemd when the daemon is ready. */
int reconciler_new(struct manager *manager, struct reconciler **ret, struct error *error);
/* Accepts NULL. Leaves the traces alone. */
void reconciler_free(struct reconciler *reconciler);
void reconciler_reload(struct reconciler *reconciler);
void reconciler_module_changed(struct reconciler *reconciler);
int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error);

/* configured.c: for reload.c. */

/* Makes it if there is none. */
struct managed_trace *managed_trace_named(struct reconciler *reconciler, const char *name);
void managed_trace_free(struct managed_trace *managed);
void managed_trace_recover(struct reconciler *reconciler, struct trace *trace);
/* definition is copied, and NULL if there is none. Only an operator's reload undoes a detach. */
void managed_trace_define(struct managed_trace *managed, struct trace_definition *definition,
			  bool is_asked_for);
void managed_trace_retry(struct managed_trace *managed);
void managed_trace_advance(struct managed_trace *managed);
const char *managed_trace_state_name(const struct managed_trace *managed);

/* The config that now speaks for any trace; or NULL. */
const char *managed_trace_path(const struct trace *trace);

/* configured.c: for a trace whose `configured` is set. */

void managed_trace_wake(struct managed_trace *managed);
/* An operator is about to stop every trace of that name. */
void managed_trace_detach(struct managed_trace *managed);
void managed_trace_ended(struct trace *trace, bool has_failed);
/* A new build of what it probes needs other code. Returns true if it will be replaced. */
bool managed_trace_is_outdated(struct trace *trace);
