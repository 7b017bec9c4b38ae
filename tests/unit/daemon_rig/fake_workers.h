/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for daemon/worker/. No process is forked: a job waits until a test ends it. */
#pragma once

#include "daemon/worker/worker.h"

struct job {
	TAILQ_ENTRY(job) link;
	const struct job_type *type;
	void *arg;
	int reply; /* the latest to fake_job_ask(): a descriptor or a negative errno; 0 for none */
};

/* The oldest with this name, such as "tracectl-script"; with NULL, of all. NULL if there is none.
 */
struct job *fake_job(const char *name);
u32 fake_job_count(const char *name);

/* As worker_open() does. */
void fake_job_ask(struct job *job, const char *path);

/* Each of these ends the job. The first runs its worker's function, in this process. */
void fake_job_run(struct job *job);
void fake_job_give(struct job *job, const struct buffer *bytes);
/* The result is transient if that kind of error is. */
void fake_job_fail(struct job *job, int code);
void fake_job_succeed(struct job *job);
