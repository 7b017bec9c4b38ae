/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the daemon and worker_process.c, which runs after the fork. */
#pragma once

#include <fcntl.h>

#include "daemon/worker/job_kinds.h"
#include "daemon/worker/worker.h"

#define RESULT_SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)

enum worker_message_type {
	WORKER_OPEN,   /* with a path */
	WORKER_OPENED, /* to the worker: a code, and perhaps a descriptor */
	WORKER_DONE,   /* a code, a reason, and perhaps a descriptor */
};

struct worker_message {
	u32 type;
	s32 code;
	u32 serial;	     /* pairs WORKER_OPENED with its WORKER_OPEN */
	s32 transient_error; /* WORKER_DONE: one that the worker has met, or 0 */
};

struct worker {
	const struct job_kind *kind;
	int socket;
	u32 serial;
	const struct user_ids *user_ids;
	uid_t owner;
	VEC(int) kept_fds;
	struct buffer note;
};

_Noreturn void worker_main(struct worker *worker, const struct job_type *type, void *arg);

/* outcome is a descriptor, or a negative errno that becomes the code. */
int worker_send(int socket, struct worker_message message, int outcome, const void *payload,
		size_t size, int flags);
