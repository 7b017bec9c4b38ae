// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/loop/worker_process.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/packet.h"
#include "daemon/loop/log.h"

#define WORKER_USER "tracectl"
#define NOBODY 65534
#define BACKGROUND_NICE 19
#define MAX_CPUS 8
#define MAX_RUNNING 48
#define MAX_RUNNING_PER_OWNER 2
#define ANSWER_TIME_LIMIT 20
/* A job that has run this long may be hanging, so it no longer keeps wanted ones waiting. */
#define SLOW_NS (2 * NSEC_PER_SEC)

struct job {
	TAILQ_ENTRY(job) link;
	struct workers *workers;
	const struct job_type *type;
	void *arg;
	enum job_priority priority;
	u32 time_limit;
	struct worker worker;
	void (*around_fork)(void *arg, bool is_before);

	/* Once it runs. */
	pid_t pid;
	bool is_reaped;
	u64 started_ns;
	sd_event_source *socket;
	struct timer deadline;

	bool awaits_answer;
	struct answerer *answerer;
};

struct answerer {
	struct job *asker, *job;
	int socket; /* the asker's */
	int (*open)(void *arg);
	void *arg;
};

static void answerer_free(struct answerer *answerer)
{
	if (!answerer)
		return;
	job_cancel(answerer->job);
	free(answerer->arg);
	free(answerer);
}

void job_cancel(struct job *job)
{
	if (!job)
		return;

	struct workers *workers = job->workers;
	if (job->pid) {
		if (!job->is_reaped) {
			kill(job->pid, SIGKILL);
			VEC_PUSH(&workers->lingerers, { job->pid, job->worker.owner });
		}
		TAILQ_REMOVE(&workers->running, job, link);
		workers->running_count--;
		timer_fire_soon(&workers->dispatcher);
	} else {
		TAILQ_REMOVE(&workers->waiting[job->priority], job, link);
		workers->waiting_count--;
	}
	answerer_free(job->answerer);
	sd_event_source_disable_unref(job->socket);
	timer_release(&job->deadline);
	VEC_FREE(&job->worker.kept_fds);
	free(job);
}

static void job_finish(struct job *job, struct job_result result)
{
	const struct job_type *type = job->type;
	void *arg = job->arg;

	job_cancel(job);
	type->done(arg, &result);
	closep(&result.fd);
}

PRINTF_LIKE(3, 4) static void job_fail(struct job *job, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);
	job_finish(job, (struct job_result){ .code = code, .message = message, .fd = -1 });
}

/* Handles one message, and returns true if that has ended the job. */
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

	text[err ? 0 : packet.payload_size] = '\0';
	if (!err && message.type == WORKER_DONE && message.code <= 0 && message.code > -4096) {
		job_finish(job, (struct job_result){ message.code, text, packet.payload_size,
						     packet.fd });
		return true;
	}
	closep(&packet.fd);
	/* The worker can hear from its answerer before the daemon does. */
	if (job->answerer) {
		answerer_free(MOVE(job->answerer));
		job->awaits_answer = false;
	}
	if (err || message.type != WORKER_OPEN || !job->type->open || job->awaits_answer) {
		job_fail(job, -EPROTO, "the worker broke its protocol");
		return true;
	}
	job->awaits_answer = true;
	job->type->open(job->arg, job, text);
	return false;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *job)
{
	job_receive(job);
	return 0;
}

static void on_deadline(void *arg)
{
	struct job *job = arg;

	job_fail(job, -ETIMEDOUT, "given up after %u s", job->time_limit);
}

static void job_died(struct job *job, int status)
{
	job->is_reaped = true;
	if (job_receive(job))
		return;
	if (WIFSIGNALED(status))
		job_fail(job, -ECHILD, "the worker crashed or ran out of memory (%s)",
			 strsignal(WTERMSIG(status)));
	else
		job_fail(job, -ECHILD, "the worker exited with status %d", WEXITSTATUS(status));
}

static void forget_lingerer(struct workers *workers, pid_t pid)
{
	VEC_FOR_EACH(lingerer, &workers->lingerers) {
		if (lingerer->pid == pid) {
			*lingerer = workers->lingerers.items[--workers->lingerers.count];
			timer_fire_soon(&workers->dispatcher);
			return;
		}
	}
}

static int on_child(sd_event_source *source, const struct signalfd_siginfo *info, void *arg)
{
	struct workers *workers = arg;
	struct job *job;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		forget_lingerer(workers, pid);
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

	TAILQ_REMOVE(&workers->waiting[job->priority], job, link);
	TAILQ_INSERT_TAIL(&workers->running, job, link);
	workers->waiting_count--;
	workers->running_count++;
	job->pid = pid;
	job->started_ns = now_ns();
	must_succeed(sd_event_add_io(workers->event, &job->socket, MOVE_FD(ours), EPOLLIN,
				     on_message, job));
	must_succeed(sd_event_source_set_io_fd_own(job->socket, true));
	timer_init(&job->deadline, workers->event, on_deadline, job);
	timer_fire_by(&job->deadline, job->started_ns + job->time_limit * NSEC_PER_SEC);
	return 0;
}

/* A worker that hangs in its owner's file system outlives SIGKILL, and goes on counting. */
static u32 workers_of(const struct workers *workers, uid_t owner)
{
	const struct job *job;
	u32 count = 0;

	TAILQ_FOREACH(job, &workers->running, link)
		count += job->worker.owner == owner;
	VEC_FOR_EACH(lingerer, &workers->lingerers)
		count += lingerer->owner == owner;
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
		job_fail(job, err, "cannot start a worker: %s", strerror(-err));
	if (workers->waiting_count)
		timer_fire_soon(&workers->dispatcher);
}

int workers_init(struct workers *workers, sd_event *event, struct error *error)
{
	*workers = (struct workers){
		.event = event,
		.account = { NOBODY, NOBODY },
		.cpus = min_t(long, max_t(long, sysconf(_SC_NPROCESSORS_ONLN), 2), MAX_CPUS),
	};
	for (int i = 0; i < JOB_PRIORITY_COUNT; i++)
		TAILQ_INIT(&workers->waiting[i]);
	TAILQ_INIT(&workers->running);
	timer_init(&workers->dispatcher, event, dispatch, workers);

	if (!user_by_name(WORKER_USER, &workers->account))
		log_info("Workers run as nobody; run systemd-sysusers to create their own user.");
	if (!workers->account.uid)
		return error_set(error, -EINVAL, "the user " WORKER_USER " must not have uid 0");
	return sd_event_add_signal(event, &workers->child_signal, SIGCHLD, on_child, workers);
}

void workers_release(struct workers *workers)
{
	VEC_FREE(&workers->lingerers);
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
	job->worker.account = &workers->account;
	TAILQ_INSERT_TAIL(&workers->waiting[priority], job, link);
	workers->waiting_count++;
	timer_fire_soon(&workers->dispatcher);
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

bool job_has_started(const struct job *job)
{
	return job->pid;
}

void job_hasten(struct job *job, enum job_priority priority)
{
	struct workers *workers = job->workers;

	if (priority >= job->priority)
		return;
	if (job->pid) {
		setpriority(PRIO_PROCESS, job->pid, getpriority(PRIO_PROCESS, 0));
	} else {
		TAILQ_REMOVE(&workers->waiting[job->priority], job, link);
		TAILQ_INSERT_TAIL(&workers->waiting[priority], job, link);
	}
	job->priority = priority;
	timer_fire_soon(&workers->dispatcher);
}

/* A worker that is not listening is dealt with by its deadline. */
void job_answer(struct job *job, int fd)
{
	if (MOVE_OUT(job->awaits_answer, false))
		worker_send(sd_event_source_get_io_fd(job->socket), WORKER_OPENED, fd, NULL, 0,
			    MSG_DONTWAIT);
}

/* The descriptor bypasses the daemon, since even closing a file can hang. */
static int run_answerer(void *arg, struct worker *worker, struct error *error)
{
	const struct answerer *answerer = arg;
	int fd = answerer->open(answerer->arg);

	return fd < 0 ? fd : worker_send(answerer->socket, WORKER_OPENED, fd, NULL, 0, 0);
}

static void answerer_done(void *arg, struct job_result *result)
{
	struct answerer *answerer = arg;

	answerer->job = NULL;
	if (result->code)
		job_answer(answerer->asker, result->code);
	answerer->asker->awaits_answer = false;
	answerer_free(MOVE(answerer->asker->answerer));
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
