/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client in a PID namespace names processes by its own numbers, and so do the request and the
 * bundle. The module needs the host's. A pidfd from the client tells which that is.
 */
#pragma once

#include "base/wire.h"
#include "runtime/platform.h"

struct trace;
struct worker;

struct pid_pair {
	u32 client, host;
};

struct client_pids {
	bool differ;
	VEC(struct pid_pair) pairs;
};

void wire_client_pids(struct wire *wire, struct client_pids *pids);

/* 0 for 0, and for a number that the client has not been asked about. */
u32 client_pids_to_host(const struct client_pids *pids, u32 pid);
/* In a translation's worker. Asks the client if need be; 0 if it has no such process. */
u32 client_pids_ask(const struct client_pids *pids, struct worker *worker, u32 pid);
/*
 * Returns true if the client has answered such a question, and not opened a file. Then *fd is
 * replaced by the answer for the worker, or by a negative errno.
 */
bool trace_note_pidfd(struct trace *trace, const char *name, int *fd);
