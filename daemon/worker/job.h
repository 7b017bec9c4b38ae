/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between worker.c, which runs jobs, and broker.c, which opens files for them. */
#pragma once

#include "daemon/worker/worker_process.h"

struct job {
	TAILQ_ENTRY(job) link;
	struct job_list *list; /* waiting, running or pausing */
	struct workers *workers;
	const struct job_type *type;
	void *arg;
	enum job_priority priority;
	u32 time_limit;
	bool persists;
	struct worker worker;
	void (*around_fork)(void *arg, bool is_before);

	/* Once it has been started. */
	u32 failures;
	pid_t pid; /* the latest worker's, until that is reaped */
	u64 started_ns;
	sd_event_source *socket;
	struct timer timer; /* ends the attempt, or the pause */

	bool awaits_reply;
	u32 open_serial; /* the serial of that WORKER_OPEN */
	struct broker *broker;
};

/* Passes a WORKER_OPEN on to the job's open(). Returns false if the worker may not ask now. */
bool job_handle_open(struct job *job, u32 serial, const char *path);
/* Ends what job_broker_open() has begun, if anything. */
void job_cancel_broker(struct job *job);
