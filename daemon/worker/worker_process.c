// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/worker/worker_process.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/packet.h"
#include "base/transient.h"

#define MIN_MEMORY (256ULL << 20)
#define MAX_MEMORY (4ULL << 30)
/* A worker for a user's file may have this part of the machine's memory. */
#define OWNED_MEMORY_SHARE 8

int worker_send(int socket, struct worker_message message, int outcome, const void *payload,
		size_t size, int flags)
{
	struct packet packet = {
		.header = &message,
		.header_size = sizeof(message),
		.payload = (void *)payload,
		.payload_size = size,
		.fd = outcome > 0 ? outcome : -1,
	};

	message.code = min_t(int, outcome, 0);
	return packet_send(socket, &packet, flags);
}

static int compare_fds(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* A worker that hangs must not keep a client's stream, or the daemon's hold on its slots. */
static int close_other_fds(struct worker *worker)
{
	int first = STDERR_FILENO + 1;

	VEC_PUSH(&worker->kept_fds, worker->socket);
	qsort(worker->kept_fds.items, worker->kept_fds.count, sizeof(int), compare_fds);
	VEC_FOR_EACH(fd, &worker->kept_fds) {
		if (*fd > first && syscall(__NR_close_range, first, *fd - 1, 0) < 0)
			return -errno;
		first = max_t(int, first, *fd + 1);
	}
	return syscall(__NR_close_range, first, ~0U, 0) < 0 ? -errno : 0;
}

void worker_set_note(struct worker *worker, const void *data, size_t size)
{
	buffer_release(&worker->note);
	buffer_add(&worker->note, data, size);
}

static u64 max_memory(const struct worker *worker)
{
	u64 physical = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	u64 share = worker->kind->may_take_all_memory ? physical : physical / 2;

	if (worker->owner)
		share = physical / OWNED_MEMORY_SHARE;
	return min_t(u64, max_t(u64, share, MIN_MEMORY), MAX_MEMORY);
}

static int run_job(struct worker *worker, const struct job_type *type, void *arg,
		   struct error *error)
{
	const struct job_kind *kind = worker->kind;
	struct privileges kept = kind->privileges;

	if (kind->confines_itself)
		kept.capabilities |= 1U << CAP_SETUID | 1U << CAP_SETGID;

	int outcome = close_other_fds(worker)							?:
			      sandbox_enter(&kept, worker->user_ids, max_memory(worker), error) ?:
			      type->run(arg, worker, error);
	if (outcome >= 0 && kind->confines_itself && !getuid())
		return error_set(error, -EPERM, "the worker has not given up its privileges");
	return outcome;
}

void worker_main(struct worker *worker, const struct job_type *type, void *arg)
{
	struct error error = { "" };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, type->name, 0, 0, 0);
	transient_error_clear();

	int outcome = transient_error_note(run_job(worker, type, arg, &error));
	if (outcome < 0) {
		const char *reason = *error.message ? error.message : strerror(-outcome);

		worker_set_note(worker, reason, strlen(reason));
	}

	struct worker_message done = { .type = WORKER_DONE, .transient_error = transient_error() };
	/* Failing that, the exit tells the daemon to try again. */
	_exit(worker_send(worker->socket, done, outcome, worker->note.data, worker->note.size, 0) <
	      0);
}

int worker_confine(struct worker *worker, struct error *error)
{
	return getuid() ? 0 : sandbox_become(worker->user_ids, error);
}

int worker_open(struct worker *worker, const char *path)
{
	struct worker_message request = { .type = WORKER_OPEN, .serial = ++worker->serial }, reply;
	struct packet packet = { .header = &reply, .header_size = sizeof(reply), .fd = -1 };

	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;

	int err = worker_send(worker->socket, request, 0, path, strlen(path), 0);
	/* A broker that was killed just after it had answered is followed by another. */
	while (!err && !(err = packet_receive(worker->socket, &packet, 0)) &&
	       reply.serial != request.serial)
		closep(&packet.fd);
	return transient_error_note(err ?: reply.code ?: packet.fd);
}

int worker_give_bytes(const void *data, size_t size, struct error *error)
{
	AUTO(closep) int fd = memfd_create("result", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size ||
	    fcntl(fd, F_ADD_SEALS, RESULT_SEALS) < 0)
		return error_set(error, -ENOMEM, "no room for a result of %zu bytes", size);
	return MOVE_FD(fd);
}
