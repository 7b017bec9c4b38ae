// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's side of worker_open(). */
#include "daemon/worker/job.h"

#include <sys/socket.h>

#include "base/cleanup.h"

#define ANSWER_TIME_LIMIT 20

struct answerer {
	struct job *asker, *job;
	int socket; /* the asker's */
	int (*open)(void *arg);
	void *arg;
};

void job_cancel_answerer(struct job *job)
{
	AUTO(freep) struct answerer *answerer = MOVE(job->answerer);

	if (!answerer)
		return;
	job->awaits_answer = false;
	job_cancel(answerer->job);
	free(answerer->arg);
}

bool job_take_question(struct job *job, u32 serial, const char *path)
{
	/* The worker can hear from its answerer before the daemon does. */
	job_cancel_answerer(job);
	if (!job->type->open || job->awaits_answer)
		return false;
	job->awaits_answer = true;
	job->question = serial;
	job->type->open(job->arg, job, path);
	return true;
}

static int send_answer(int socket, const struct job *asker, int fd, int flags)
{
	struct worker_message message = { .type = WORKER_OPENED, .serial = asker->question };

	return worker_send(socket, message, fd, NULL, 0, flags);
}

/* A worker that is not listening is dealt with by its deadline. */
void job_answer(struct job *job, int fd)
{
	if (MOVE_OUT(job->awaits_answer, false) && job->socket)
		send_answer(sd_event_source_get_io_fd(job->socket), job, fd, MSG_DONTWAIT);
}

/* The descriptor bypasses the daemon, since even closing a file can hang. */
static int run_answerer(void *arg, struct worker *worker, struct error *error)
{
	const struct answerer *answerer = arg;
	int fd = answerer->open(answerer->arg);

	return fd < 0 ? fd : send_answer(answerer->socket, answerer->asker, fd, 0);
}

static void answerer_done(void *arg, struct job_result *result)
{
	struct answerer *answerer = arg;

	answerer->job = NULL;
	if (result->code)
		job_answer(answerer->asker, result->code);
	job_cancel_answerer(answerer->asker);
}

void job_answer_by(struct job *job, int (*open_file)(void *arg), void *heap_arg)
{
	static const struct job_type type = { "tracectl-open", run_answerer, NULL, answerer_done };
	struct answerer *answerer = NEW(struct answerer);

	*answerer = (struct answerer){ .asker = job, .open = open_file, .arg = heap_arg };
	answerer->socket = sd_event_source_get_io_fd(job->socket);
	answerer->job = job_submit(job->workers, &type, answerer, JOB_URGENT, ANSWER_TIME_LIMIT);
	job_lend_fd(answerer->job, answerer->socket);
	job->answerer = answerer;
}
