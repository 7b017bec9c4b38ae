// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/worker/job.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/packet.h"
#include "base/transient.h"
#include "daemon/loop/log.h"

#define WORKER_USER "tracectl"
#define NOBODY 65534
#define BACKGROUND_NICE 19
#define MAX_CPUS 8
#define MAX_RUNNING 48
#define MAX_RUNNING_PER_OWNER 2
/* A job that has run this long may be hanging, so it no longer keeps wanted ones waiting. */
#define SLOW_NS (2 * NSEC_PER_SEC)

#define MAX_ATTEMPTS 7
#define FIRST_PAUSE_NS (100 * NSEC_PER_MSEC)
#define MAX_PAUSE_NS (60 * NSEC_PER_SEC)

static bool is_running(const struct job *job)
{
	return job->list == &job->workers->running;
}

/* to may be NULL. */
static void move_job(struct job *job, struct job_list *to)
{
	struct workers *workers = job->workers;

	if (job->list) {
		TAILQ_REMOVE(job->list, job, link);
		--*(is_running(job) ? &workers->running_count : &workers->waiting_count);
	}
	job->list = to;
	if (to) {
		TAILQ_INSERT_TAIL(to, job, link);
		++*(is_running(job) ? &workers->running_count : &workers->waiting_count);
	}
	timer_fire_soon(&workers->dispatcher);
}

static void end_attempt(struct job *job)
{
	if (is_running(job) && job->pid) {
		kill(job->pid, SIGKILL);
		VEC_PUSH(&job->workers->killed_workers, { job->pid, job->worker.owner });
	}
	job_cancel_broker(job);
	job->socket = sd_event_source_disable_unref(job->socket);
	timer_release(&job->timer);
}

void job_cancel(struct job *job)
{
	if (!job)
		return;
	end_attempt(job);
	move_job(job, NULL);
	VEC_FREE(&job->worker.kept_fds);
	free(job);
}

static struct killed_worker *find_killed_worker(const struct workers *workers, pid_t pid)
{
	VEC_FOR_EACH(killed_worker, &workers->killed_workers)
		if (killed_worker->pid == pid)
			return killed_worker;
	return NULL;
}

/* Workers that hang must not pile up, nor may one get the answer that the last has asked for. */
static void on_pause_over(void *arg)
{
	struct job *job = arg;

	if (job->awaits_reply || find_killed_worker(job->workers, job->pid)) {
		timer_fire_by(&job->timer,
			      now_ns() + backoff_ns(job->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS));
		return;
	}
	timer_release(&job->timer);
	move_job(job, &job->workers->waiting[job->priority]);
}

static void pause_job(struct job *job, const char *reason)
{
	if (!job->failures++)
		log_info("Worker %s has failed, and is started again: %s", job->type->name, reason);
	end_attempt(job);
	move_job(job, &job->workers->pausing);
	timer_init(&job->timer, job->workers->event, on_pause_over, job);
	timer_fire_by(&job->timer,
		      now_ns() + backoff_ns(job->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS));
}

/* may_pass_soon is false after a crash or a time-out, which are too costly to repeat at once. */
static void job_finish(struct job *job, struct job_result result, const char *reason,
		       bool may_pass_soon)
{
	const struct job_type *type = job->type;
	void *arg = job->arg;

	if (result.is_transient &&
	    (job->persists || (may_pass_soon && job->failures + 1 < MAX_ATTEMPTS))) {
		pause_job(job, reason);
	} else {
		job_cancel(job);
		type->done(arg, &result);
	}
	closep(&result.fd);
}

PRINTF_LIKE(4, 5)
static void job_fail(struct job *job, int code, bool may_pass_soon, const char *format, ...)
{
	struct job_result result = { .code = code,
				     .is_transient = error_is_transient(code),
				     .fd = -1 };
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);
	result.message = message;
	job_finish(job, result, message, may_pass_soon);
}

static void take_result(struct job *job, const struct worker_message *message,
			const struct packet *packet)
{
	int transient = message->transient_error;
	struct job_result result = {
		.code = message->code,
		.message = packet->payload,
		.message_size = packet->payload_size,
		.is_transient = error_is_transient(transient),
		.fd = packet->fd,
	};

	job_finish(job, result, result.is_transient ? strerror(-transient) : "",
		   transient != -ETIMEDOUT);
}

/* Handles one message, and returns true if that has ended the attempt. */
static bool job_receive(struct job *job)
{
	struct worker_message message;
	char text[PATH_MAX];
	struct packet packet = { &message, sizeof(message), text, sizeof(text) - 1, -1 };
	int err = packet_receive(sd_event_source_get_io_fd(job->socket), &packet, MSG_DONTWAIT);

	if (err == -EPIPE)
		sd_event_source_set_enabled(job->socket, SD_EVENT_OFF);
	if (err == -EPIPE || err == -EAGAIN)
		return false;
	if (err) {
		job_fail(job, err, true, "cannot hear from the worker: %s", strerror(-err));
		return true;
	}

	text[packet.payload_size] = '\0';
	if (message.type == WORKER_DONE && message.code <= 0 && message.code > -4096) {
		take_result(job, &message, &packet);
		return true;
	}
	closep(&packet.fd);
	if (message.type == WORKER_OPEN && job_handle_open(job, message.serial, text))
		return false;
	job_fail(job, -EPROTO, false, "the worker broke its protocol");
	return true;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *job)
{
	job_receive(job);
	return 0;
}

static void on_deadline(void *arg)
{
	struct job *job = arg;

	job_fail(job, -ETIMEDOUT, false, "given up after %u s", job->time_limit);
}

static bool is_crash(int signal_number)
{
	return signal_number == SIGSEGV || signal_number == SIGABRT || signal_number == SIGILL ||
	       signal_number == SIGFPE || signal_number == SIGTRAP;
}

static void job_died(struct job *job, int status)
{
	job->pid = 0;
	if (job_receive(job))
		return;
	if (!WIFSIGNALED(status))
		job_fail(job, -ECHILD, true, "the worker exited with status %d",
			 WEXITSTATUS(status));
	else if (is_crash(WTERMSIG(status)))
		job_fail(job, -ECHILD, false, "the worker crashed or ran out of memory (%s)",
			 strsignal(WTERMSIG(status)));
	else
		job_fail(job, -ECHILD, true, "the worker was ended by a signal (%s)",
			 strsignal(WTERMSIG(status)));
}

static void forget_killed_worker(struct workers *workers, pid_t pid)
{
	struct killed_worker *killed_worker = find_killed_worker(workers, pid);

	if (!killed_worker)
		return;
	*killed_worker = workers->killed_workers.items[--workers->killed_workers.count];
	timer_fire_soon(&workers->dispatcher);
}

static int on_child(sd_event_source *source, const struct signalfd_siginfo *info, void *arg)
{
	struct workers *workers = arg;
	struct job *job;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		forget_killed_worker(workers, pid);
		TAILQ_FOREACH(job, &workers->running, link) {
			if (job->pid == pid) {
				job_died(job, status);
				break;
			}
		}
	}
	return 0;
}

void job_around_fork(struct job *job, void (*hook)(void *arg, bool is_before))
{
	job->around_fork = hook;
}

static pid_t job_fork(const struct job *job)
{
	pid_t pid;

	if (job->around_fork)
		job->around_fork(job->arg, true);
	pid = fork();
	if (pid < 0)
		pid = -errno;
	if (pid && job->around_fork)
		job->around_fork(job->arg, false);
	return pid;
}

static int job_start(struct job *job)
{
	struct workers *workers = job->workers;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;

	AUTO(closep) int ours = ends[0];
	AUTO(closep) int theirs = ends[1];
	pid_t pid = job_fork(job);
	if (pid < 0)
		return pid;
	if (!pid) {
		job->worker.socket = theirs;
		worker_main(&job->worker, job->type, job->arg);
	}
	if (job->priority == JOB_BACKGROUND)
		setpriority(PRIO_PROCESS, pid, BACKGROUND_NICE);

	move_job(job, &workers->running);
	job->pid = pid;
	job->started_ns = now_ns();
	must_succeed(sd_event_add_io(workers->event, &job->socket, MOVE_FD(ours), EPOLLIN,
				     on_message, job));
	must_succeed(sd_event_source_set_io_fd_own(job->socket, true));
	timer_init(&job->timer, workers->event, on_deadline, job);
	timer_fire_by(&job->timer, job->started_ns + job->time_limit * NSEC_PER_SEC);
	return 0;
}

/* A worker that hangs in its owner's file system outlives SIGKILL, and goes on counting. */
static u32 workers_of(const struct workers *workers, uid_t owner)
{
	const struct job *job;
	u32 count = 0;

	TAILQ_FOREACH(job, &workers->running, link)
		count += job->worker.owner == owner;
	VEC_FOR_EACH(killed_worker, &workers->killed_workers)
		count += killed_worker->owner == owner;
	return count;
}

/* The oldest job of those whose owner has the fewest workers. Root's count as having none. */
static struct job *fairest_job(const struct workers *workers, enum job_priority priority)
{
	struct job *job, *best = NULL;
	u32 fewest = MAX_RUNNING_PER_OWNER;
	uid_t previous = 0;

	TAILQ_FOREACH(job, &workers->waiting[priority], link) {
		uid_t owner = job->worker.owner;

		if (owner && owner == previous)
			continue;
		previous = owner;

		u32 count = owner ? workers_of(workers, owner) : 0;
		if (!count)
			return job;
		if (count < fewest) {
			fewest = count;
			best = job;
		}
	}
	return best;
}

static struct job *next_job(struct workers *workers)
{
	u32 busy = 0, in_background = 0;
	u64 now = now_ns();
	struct job *job;

	if ((job = TAILQ_FIRST(&workers->waiting[JOB_URGENT])))
		return job;
	if (!workers->waiting_count || workers->running_count >= MAX_RUNNING)
		return NULL;

	TAILQ_FOREACH(job, &workers->running, link) {
		if (job->priority == JOB_BACKGROUND) {
			in_background++;
		} else if (now < job->started_ns + SLOW_NS) {
			busy++;
			timer_fire_by(&workers->dispatcher, job->started_ns + SLOW_NS);
		}
	}
	if ((job = fairest_job(workers, JOB_WANTED)))
		return busy < workers->cpus ? job : NULL;
	return busy || in_background ? NULL : fairest_job(workers, JOB_BACKGROUND);
}

/* One fork for each turn of the loop, so that rings are drained in between. */
static void dispatch(void *arg)
{
	struct workers *workers = arg;
	struct job *job = next_job(workers);

	if (!job)
		return;

	int err = job_start(job);
	if (err)
		job_fail(job, err, true, "cannot start a worker: %s", strerror(-err));
}

int workers_init(struct workers *workers, sd_event *event, struct error *error)
{
	*workers = (struct workers){
		.event = event,
		.user_ids = { NOBODY, NOBODY },
		.cpus = min_t(long, max_t(long, sysconf(_SC_NPROCESSORS_ONLN), 2), MAX_CPUS),
	};
	for (int i = 0; i < JOB_PRIORITY_COUNT; i++)
		TAILQ_INIT(&workers->waiting[i]);
	TAILQ_INIT(&workers->running);
	TAILQ_INIT(&workers->pausing);
	timer_init(&workers->dispatcher, event, dispatch, workers);

	if (!user_by_name(WORKER_USER, &workers->user_ids))
		log_info("Workers run as nobody; run systemd-sysusers to create their own user.");
	if (!workers->user_ids.uid)
		return error_set(error, -EINVAL, "the user " WORKER_USER " must not have uid 0");
	return sd_event_add_signal(event, &workers->child_signal, SIGCHLD, on_child, workers);
}

void workers_release(struct workers *workers)
{
	VEC_FREE(&workers->killed_workers);
	timer_release(&workers->dispatcher);
	sd_event_source_disable_unref(workers->child_signal);
}

struct job *job_submit(struct workers *workers, const struct job_type *type, void *arg,
		       enum job_priority priority, u32 time_limit)
{
	struct job *job = NEW(struct job);

	job->workers = workers;
	job->type = type;
	job->arg = arg;
	job->priority = priority;
	job->time_limit = time_limit;
	job->worker.user_ids = &workers->user_ids;
	job->worker.kind = job_kind_named(type->name);
	job->persists = job->worker.kind->persists;
	move_job(job, &workers->waiting[priority]);
	return job;
}

void job_lend_fd(struct job *job, int fd)
{
	if (fd >= 0)
		VEC_PUSH(&job->worker.kept_fds, fd);
}

void job_set_owner(struct job *job, uid_t owner)
{
	job->worker.owner = owner;
}

void job_persist(struct job *job)
{
	job->persists = true;
}

bool job_has_started(const struct job *job)
{
	return is_running(job);
}

void job_raise_priority(struct job *job, enum job_priority priority)
{
	struct workers *workers = job->workers;

	if (priority >= job->priority)
		return;
	if (is_running(job))
		setpriority(PRIO_PROCESS, job->pid, getpriority(PRIO_PROCESS, 0));
	else if (job->list != &workers->pausing)
		move_job(job, &workers->waiting[priority]);
	job->priority = priority;
	timer_fire_soon(&workers->dispatcher);
}

int job_map_result(int fd, struct iovec *ret)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || (seals & RESULT_SEALS) != RESULT_SEALS || fstat(fd, &status) < 0)
		return -EBADMSG;

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return -errno;
	*ret = (struct iovec){ data, status.st_size };
	return 0;
}
