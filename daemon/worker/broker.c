// SPDX-License-Identifier: GPL-2.0-or-later
/* The daemon's side of worker_open(). A broker is a privileged worker that opens one file. */
#include "daemon/worker/job.h"

#include <sys/socket.h>

#include "base/cleanup.h"

#define BROKER_TIME_LIMIT 20

struct broker {
	struct job *requester, *job;
	int socket; /* the requester's */
	int (*open)(void *arg);
	void *arg;
};

void job_cancel_broker(struct job *job)
{
	AUTO(freep) struct broker *broker = MOVE(job->broker);

	if (!broker)
		return;
	job->awaits_reply = false;
	job_cancel(broker->job);
	free(broker->arg);
}

bool job_handle_open(struct job *job, u32 serial, const char *path)
{
	/* The worker can hear from its broker before the daemon does. */
	job_cancel_broker(job);
	if (!job->type->open || job->awaits_reply)
		return false;
	job->awaits_reply = true;
	job->open_serial = serial;
	job->type->open(job->arg, job, path);
	return true;
}

static int send_reply(int socket, const struct job *requester, int fd, int flags)
{
	struct worker_message message = { .type = WORKER_OPENED, .serial = requester->open_serial };

	return worker_send(socket, message, fd, NULL, 0, flags);
}

/* A worker that is not listening is dealt with by its deadline. */
void job_reply_open(struct job *job, int fd)
{
	if (MOVE_OUT(job->awaits_reply, false) && job->socket)
		send_reply(sd_event_source_get_io_fd(job->socket), job, fd, MSG_DONTWAIT);
}

/* The descriptor bypasses the daemon, since even closing a file can hang. */
static int run_broker(void *arg, struct worker *worker, struct error *error)
{
	const struct broker *broker = arg;
	int fd = broker->open(broker->arg);

	return fd < 0 ? fd : send_reply(broker->socket, broker->requester, fd, 0);
}

static void broker_done(void *arg, struct job_result *result)
{
	struct broker *broker = arg;

	broker->job = NULL;
	if (result->code)
		job_reply_open(broker->requester, result->code);
	job_cancel_broker(broker->requester);
}

void job_broker_open(struct job *job, int (*open_file)(void *arg), void *heap_arg)
{
	static const struct job_type type = { "tracectl-open", run_broker, NULL, broker_done };
	struct broker *broker = NEW(struct broker);

	*broker = (struct broker){ .requester = job, .open = open_file, .arg = heap_arg };
	broker->socket = sd_event_source_get_io_fd(job->socket);
	broker->job = job_submit(job->workers, &type, broker, JOB_URGENT, BROKER_TIME_LIMIT);
	job_lend_fd(broker->job, broker->socket);
	job->broker = broker;
}
