/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What belongs to the user during one run of a script, whichever runtime carries it out. */
#pragma once

#include "ctl/run/destination.h"
#include "ctl/run/target.h"
#include "translator/request/progress.h"

struct session {
	struct attach_options *options;
	struct destination destination;
	struct target target;
	VEC(pid_t) commands; /* of system(), still running */
	int started_fd;	     /* -F with -o: where the first process waits; else -1 */
	bool is_output_closed, has_failed, is_announced;
	struct pass_clock run_start;
};

/* Tells the request which program -c or -x stands for. */
void describe_target(struct attach_options *options);

/* Forks -c, completes the request and opens -o. Finish the session whether or not it succeeds. */
int session_begin(struct session *session, struct attach_options *options, struct error *error);
/* Says, once and under -v, that the run starts. */
void session_announce(struct session *session);
/* The probes are armed. */
void session_started(struct session *session);
void session_write(struct session *session, const char *data, size_t size);
void session_switch_file(struct session *session);
void session_run_command(struct session *session, const char *command);
/*
 * After Ctrl-C, the end of -c, or the loss of the output. Call it whenever signals_wait() returns.
 */
bool session_wants_stop(struct session *session);
/* Takes the runtime's exit status, and returns the program's. */
int session_finish(struct session *session, int status);

/* The runtimes. Each reports its own failures and returns an exit status. */
int run_in_process(struct session *session);
int run_in_daemon(struct session *session);
