/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whoever wants a trace: a client on the bus, a config file, or a swap of the module. A background
 * trace that was attached by hand has no owner once it runs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct trace;

enum trace_channel {
	TRACE_STDOUT,
	TRACE_STDERR,
	TRACE_SYSTEM,	   /* a command for the shell */
	TRACE_SWITCH_FILE, /* with no text */
};

/* Each may be NULL. None may free the trace. */
struct trace_owner_ops {
	/* The trace can be armed. The owner calls trace_start(), now or later. */
	void (*prepared)(void *owner, struct trace *trace);
	void (*started)(void *owner, struct trace *trace);
	/* All its output has been passed on, and it is about to be freed. */
	void (*ended)(void *owner, struct trace *trace, bool has_failed);
	/* A new build of what it probes needs other code. Returns true if it will be replaced. */
	bool (*outdated)(void *owner, struct trace *trace);
	/* The last call: the trace is being freed, or gets another owner. */
	void (*release)(void *owner, struct trace *trace);

	/* A client has all three of these, and other owners have none. */

	/* The owner calls translation_file_opened(), now or later. */
	void (*open_file)(void *owner, const char *name);
	/* Takes all of it, and does not wait. */
	void (*write)(void *owner, enum trace_channel channel, const char *data, size_t size);
	/* While this is true, hits stay in the rings. Afterwards the owner calls trace_wake(). */
	bool (*is_full)(void *owner);
};
