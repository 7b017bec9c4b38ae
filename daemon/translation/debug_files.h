/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The debug files that a translation has lacked, and the wait for them to come from a server. */
#pragma once

#include "daemon/trace/trace.h"

/* Zeroed means that none was asked for. */
struct debug_files {
	struct trace *trace;
	VEC(struct build_id) asked; /* in all rounds of the translation */
	struct fetch_watcher watcher;
	void (*resume)(void *arg);
	void *arg;
};

/*
 * Asks for those in wanted, an unchecked array of struct build_id. If it returns true the outcome
 * is to be dropped: resume() is called once they have come or failed, to translate again.
 */
bool debug_files_await(struct debug_files *files, struct trace *trace, struct iovec wanted,
		       bool has_failed, void (*resume)(void *arg), void *arg);
/* Warns of the first in wanted that a server was asked for in vain. False if there is none. */
bool debug_files_report(struct trace *trace, struct iovec wanted);
/* Leaves it zeroed. */
void debug_files_release(struct debug_files *files);
