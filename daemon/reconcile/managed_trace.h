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
enum configured_state {
	CONFIGURED_QUEUED,
	CONFIGURED_ARMING,
	CONFIGURED_ARMED,
	CONFIGURED_WAITING, /* for a program or module */
	CONFIGURED_FAILED,
	CONFIGURED_HELD,
	CONFIGURED_DISABLED,
	CONFIGURED_EXITED,
	CONFIGURED_DETACHED,
	CONFIGURED_DROPPED, /* no config wants it */
};

struct configured {
	TAILQ_ENTRY(configured) link;
	struct configuration *configuration;
	char *name;
	enum configured_state state;
	char *problem; /* why the wanted version does not run; or NULL */
	bool is_problem_logged, lacks_module, is_in_reading;
	const char *change; /* what the latest reload did to it; or NULL */

	struct arena arena; /* holds the definition */
	struct trace_definition definition;
	char *exited_version; /* the fingerprint of one that ended by itself; or NULL */

	struct trace *running, *attempt;
	struct trace *stand_in; /* is listed while there is neither */
	struct waiter *waiter;
	u32 failures; /* transient ones, in a row */
	u64 retry_ns; /* after the last of those; or 0 */
};

struct configuration {
	struct manager *manager;
	TAILQ_HEAD(, configured) traces;
	struct table by_name;
	u32 translating_count; /* of attempts; counted anew on each turn */
	struct probation probation;
	struct awaiting awaiting;
	struct timer timer;

	struct job *reading;
	bool is_reading_asked_for;	   /* by an operator, not by the daemon's start */
	u32 reading_failures;		   /* transient ones, in a row */
	u64 reading_retry_ns;		   /* after the last of those; or 0 */
	bool wants_reading, has_been_read; /* again; at all */
	VEC(sd_bus_message *) early_calls; /* of Reload(), which came after the reading began */
	VEC(sd_bus_message *) calls;
	u64 patience_end_ns, boot_deadline_ns; /* 0 once they have been served */
};

/* When to try again after so many transient failures in a row. */
static inline u64 configuration_retry_ns(u32 failures)
{
	return now_ns() + backoff_ns(failures, 2 * NSEC_PER_SEC, 600 * NSEC_PER_SEC);
}

/* reload.c */

/* Takes charge of the adopted traces, and arms the rest. Tells systemd when the daemon is ready. */
int configuration_new(struct manager *manager, struct configuration **ret, struct error *error);
/* Accepts NULL. Leaves the traces alone. */
void configuration_free(struct configuration *configuration);
void configuration_reload(struct configuration *configuration);
void configuration_note_module(struct configuration *configuration);
int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error);

/* configured.c: for reload.c. */

/* Makes it if there is none. */
struct configured *configured_named(struct configuration *configuration, const char *name);
void configured_free(struct configured *configured);
void configured_adopt(struct configuration *configuration, struct trace *trace);
/* definition is copied, and NULL if there is none. Only an operator's reload undoes a detach. */
void configured_define(struct configured *configured, struct trace_definition *definition,
		       bool is_asked_for);
void configured_retry(struct configured *configured);
void configured_advance(struct configured *configured);
const char *configured_state_name(const struct configured *configured);

/* The config that now speaks for any trace; or NULL. */
const char *configured_path(const struct trace *trace);

/* configured.c: for a trace whose `configured` is set. */

void configured_wake(struct configured *configured);
/* An operator is about to stop every trace of that name. */
void configured_detach(struct configured *configured);
void configured_trace_ended(struct trace *trace, bool has_failed);
/* A new build of what it probes needs other code. Returns true if it will be replaced. */
bool configured_trace_is_outdated(struct trace *trace);
