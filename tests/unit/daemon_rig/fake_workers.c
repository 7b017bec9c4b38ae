// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/daemon_rig/fake_workers.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/transient.h"
#include "tests/unit/support/common.h"

static struct job_list jobs = TAILQ_HEAD_INITIALIZER(jobs);
static struct buffer note; /* of the job that is ending */

struct job *job_submit(struct workers *workers, const struct job_type *type, void *arg,
		       enum job_priority priority, u32 time_limit)
{
	struct job *job = NEW(struct job);

	*job = (struct job){ .type = type, .arg = arg };
	TAILQ_INSERT_TAIL(&jobs, job, link);
	return job;
}

void job_cancel(struct job *job)
{
	if (job)
		TAILQ_REMOVE(&jobs, job, link);
	free(job);
}

void job_reply_open(struct job *job, int fd)
{
	job->reply = fd;
}

void job_broker_open(struct job *job, int (*open_file)(void *arg), void *heap_arg)
{
	job->reply = -ENOENT;
	free(heap_arg);
}

int job_map_result(int fd, struct iovec *ret)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -EBADMSG;
	*ret = (struct iovec){ mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
			       status.st_size };
	return ret->iov_base == MAP_FAILED ? -errno : 0;
}

int worker_give_bytes(const void *data, size_t size, struct error *error)
{
	return fd_holding(data, size);
}

void worker_set_note(struct worker *worker, const void *data, size_t size)
{
	buffer_add(&note, data, size);
}

bool job_has_started(const struct job *job)
{
	return false;
}

/* Scheduling and confinement are the real workers' business. */

void job_lend_fd(struct job *job, int fd)
{
}

void job_set_owner(struct job *job, uid_t owner)
{
}

void job_persist(struct job *job)
{
}

void job_raise_priority(struct job *job, enum job_priority priority)
{
}

int worker_confine(struct worker *worker, struct error *error)
{
	return -ENOSYS;
}

int worker_open(struct worker *worker, const char *path)
{
	return -ENOSYS;
}

struct job *fake_job(const char *name)
{
	struct job *job;

	TAILQ_FOREACH(job, &jobs, link)
		if (!name || !strcmp(job->type->name, name))
			break;
	return job;
}

u32 fake_job_count(const char *name)
{
	const struct job *job;
	u32 count = 0;

	TAILQ_FOREACH(job, &jobs, link)
		count += !strcmp(job->type->name, name);
	return count;
}

void fake_job_ask(struct job *job, const char *path)
{
	job->reply = 0;
	job->type->open(job->arg, job, path);
}

/* outcome is what run() would return. */
static void end(struct job *job, int outcome)
{
	assert_non_null(job);

	AUTO(buffer_release) struct buffer message = MOVE_OUT(note, (struct buffer){ 0 });
	struct job ended = *job;
	struct job_result result = {
		.code = min_t(int, outcome, 0),
		.message = outcome < 0 ? strerror(-outcome) : buffer_text(&message),
		.message_size = message.size,
		.is_transient = error_is_transient(outcome),
		.fd = outcome > 0 ? outcome : -1,
	};

	job_cancel(job);
	ended.type->done(ended.arg, &result);
	closep(&result.fd);
}

void fake_job_run(struct job *job)
{
	assert_non_null(job);
	end(job, job->type->run(job->arg, NULL, &(struct error){ "" }));
}

void fake_job_give(struct job *job, const struct buffer *bytes)
{
	end(job, fd_holding(bytes->data, bytes->size));
}

void fake_job_fail(struct job *job, int code)
{
	end(job, code);
}

void fake_job_succeed(struct job *job)
{
	end(job, 0);
}
