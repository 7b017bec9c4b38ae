/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collecting a dump, for whoever wants one: `tracectl dump` and the metrics file.
 *
 * 1. The job waits for the flight recorder, and for stacks whose tables are loading.
 * 2. A worker has the module copy the globals. If they hold no stack, it writes them out.
 * 3. Otherwise the job keeps that copy, and loads what names the frames (dump_objects.h).
 * 4. A second worker writes the copy out.
 */
#pragma once

#include "daemon/results/collect.h"

/* The jobs that are under way. */
struct dumps;
struct dump_job;

struct dump_result {
	int code;	     /* 0, -ECANCELED as the daemon stops, or another negative errno */
	const char *message; /* why not; on success the warnings, which may be "" */
	int fd;		     /* a sealed file, to be used before done() returns */
};

struct dump_job_spec {
	struct dump_request request; /* its global is copied */
	/* Each can be dumped. Several need request.without_stacks, and write(). */
	struct trace **traces;
	size_t trace_count;
	bool with_probes; /* each probe's counters are wanted */
	u32 time_limit;	  /* for each worker, in seconds */

	/* In the worker, in place of the format's writer; or NULL. */
	void (*write)(void *arg, struct collected_dump *dumps, size_t count, struct buffer *text,
		      struct buffer *warnings);
	/* Never called from dump_job_start(). The job ends with this call. */
	void (*done)(void *arg, const struct dump_result *result);
	void *arg;
};

struct dumps *dumps_new(struct trace_set *traces);
/* Ends each job with -ECANCELED. Accepts NULL. */
void dumps_free(struct dumps *dumps);
/* When the oldest job began, or U64_MAX. Mapped objects that have gone since must be kept. */
u64 dumps_oldest_ns(const struct dumps *dumps);

struct dump_job *dump_job_start(struct dumps *dumps, const struct dump_job_spec *spec);
/* done() is not called. Accepts NULL. */
void dump_job_cancel(struct dump_job *job);
