/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whatever can hang, crash or take long runs as a job in a forked worker, and the event loop only
 * hears how it went. A worker starts with a copy of the daemon's memory, and is confined unless
 * job_kinds.c grants privileges to its name.
 *
 * If a worker is killed or meets a transient error, its job is run again, for some seconds. So
 * run() must be safe to repeat, from any point at which it was cut off.
 */
#pragma once

#include <sys/queue.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "daemon/loop/timer.h"
#include "daemon/worker/sandbox.h"

enum job_priority {
	JOB_URGENT,	/* starts at once: a user, a loading module or another worker waits */
	JOB_WANTED,	/* about one for each CPU */
	JOB_BACKGROUND, /* one at a time, niced, and only while no other job is ready */
	JOB_PRIORITY_COUNT
};

struct job_result {
	int code;	     /* 0 or a negative errno */
	const char *message; /* why not; on success, what worker_set_note() was given */
	size_t message_size;
	bool is_transient; /* another attempt may do better, even after a success; see transient.h
			    */
	int fd;		   /* what the worker gave, or -1; closed unless done() moves it out */
};

struct job;
struct worker;

struct job_type {
	const char *name; /* the process's */
	/* In the worker. Returns a negative errno, 0, or a descriptor to give to the daemon. */
	int (*run)(void *arg, struct worker *worker, struct error *error);
	/* In the daemon, for worker_open(): call job_reply_open(), now or later. May be NULL. */
	void (*open)(void *arg, struct job *job, const char *path);
	/* In the daemon, never from within another call. The job is gone by then. */
	void (*done)(void *arg, struct job_result *result);
};

TAILQ_HEAD(job_list, job);

struct killed_worker {
	pid_t pid;
	uid_t owner;
};

struct workers {
	sd_event *event;
	struct user_ids user_ids;
	struct job_list waiting[JOB_PRIORITY_COUNT], running, pausing;
	u32 waiting_count, running_count, cpus;
	VEC(struct killed_worker) killed_workers; /* killed, and not yet dead */
	struct timer dispatcher;
	sd_event_source *child_signal;
};

int workers_init(struct workers *workers, sd_event *event, struct error *error);
/* All jobs have been cancelled. */
void workers_release(struct workers *workers);

/* The worker is forked on a later turn of the loop, and killed after time_limit seconds. */
struct job *job_submit(struct workers *workers, const struct job_type *type, void *arg,
		       enum job_priority priority, u32 time_limit);
/* The worker closes all other descriptors. This one stays open as long as the job. */
void job_lend_fd(struct job *job, int fd);
/*
 * Says that a user other than root supplied the job's input. Such a user has few workers at a time,
 * with little memory each, and their jobs wait behind those of users who have fewer running.
 */
void job_set_owner(struct job *job, uid_t owner);
/* Has hook(arg, true) called just before the fork, and in the daemon hook(arg, false) after it. */
void job_around_fork(struct job *job, void (*hook)(void *arg, bool is_before));
/* For a job that nobody would submit again: it is repeated until its result is not transient. */
void job_persist(struct job *job);
bool job_has_started(const struct job *job);
/* Never lowers the priority. */
void job_raise_priority(struct job *job, enum job_priority priority);
/* done() is not called. Accepts NULL. */
void job_cancel(struct job *job);

/* Answers worker_open() with a descriptor, which stays the caller's, or a negative errno. */
void job_reply_open(struct job *job, int fd);
/* Answers with what open_file() returns in a privileged worker. Frees heap_arg. */
void job_broker_open(struct job *job, int (*open_file)(void *arg), void *heap_arg);

/* Maps what worker_give_bytes() made, once sure that it can no longer change. */
int job_map_result(int fd, struct iovec *ret);

/* The rest is for use in the worker. */

/* Gives up the privileges that its kind starts with. */
int worker_confine(struct worker *worker, struct error *error);
/* Asks the job's open(). Returns a descriptor or a negative errno. */
int worker_open(struct worker *worker, const char *path);
/* A few bytes that go with a success. */
void worker_set_note(struct worker *worker, const void *data, size_t size);
/* Returns a descriptor for run() to return, or a negative errno. */
int worker_give_bytes(const void *data, size_t size, struct error *error);
