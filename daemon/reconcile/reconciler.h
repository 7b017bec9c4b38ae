/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the traces armed that config files ask for. The reconciler reads the files, and has a
 * managed trace for each name. As with traces, an event only sets fields, and a timer acts on them.
 */
#pragma once

#include "daemon/reconcile/crash_guard.h"
#include "daemon/reconcile/file_wait.h"
#include "daemon/trace/trace_set.h"

struct reconciler;

/* Called once, from the event loop. problem says why nothing was done, or is NULL. */
typedef void reconciler_done(void *arg, const struct reconciler *reconciler, const char *problem);

struct reconciler_waiter {
	reconciler_done *done;
	void *arg;
};

typedef VEC(struct reconciler_waiter) reconciler_waiter_list;

/* The daemon's start. Each is called once, at a deadline if not before. */
struct reconciler_ops {
	void (*config_read)(void *arg);
	void (*ready)(void *arg); /* each trace has come as far as it can */
};

struct reconciler {
	struct trace_set *set;
	const struct reconciler_ops *ops;
	void *arg;
	struct trace_listener listener;
	struct timer timer;
	bool is_stopped;

	TAILQ_HEAD(, managed_trace) traces;
	struct table by_name;
	u32 translating_count; /* of attempts; counted anew on each turn */
	struct crash_guard crash_guard;
	struct file_wait file_wait;

	struct job *reading;
	bool is_reading_asked_for;		/* by an operator, not by the daemon's start */
	u32 reading_failures;			/* transient ones, in a row */
	u64 reading_retry_ns;			/* after the last of those; or 0 */
	bool wants_reading, has_been_read;	/* again; at all */
	reconciler_waiter_list waiters;		/* for this reading to take effect */
	reconciler_waiter_list next_waiters;	/* for the next one */
	u64 read_deadline_ns, boot_deadline_ns; /* 0 once their operation has been called */
};

/* When to try again after so many transient failures in a row. */
static inline u64 reconciler_retry_ns(u32 failures)
{
	return now_ns() + backoff_ns(failures, 2 * NSEC_PER_SEC, 600 * NSEC_PER_SEC);
}

/* Becomes the owner of the recovered traces that came from config files, and arms the rest. */
int reconciler_new(struct trace_set *set, const struct reconciler_ops *ops, void *arg,
		   struct reconciler **ret, struct error *error);
/* The daemon is exiting: nothing more is armed. */
void reconciler_stop(struct reconciler *reconciler);
/* Leaves the traces alone. Those who still wait are told of a problem. Accepts NULL. */
void reconciler_free(struct reconciler *reconciler);

/*
 * Lifts the emergency stop, restores the traces that were saved for a swap, and applies the config
 * files. done(), if not NULL, is called when each trace has come as far as it can.
 */
void reconciler_reload(struct reconciler *reconciler, reconciler_done *done, void *arg);
/* Likewise arms a trace that is held after a crash, or with "" all. False if it is not held. */
bool reconciler_release(struct reconciler *reconciler, const char *name, reconciler_done *done,
			void *arg);
