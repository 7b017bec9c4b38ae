/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In a worker: getting one trace's globals and prometheus probes out of the module. */
#pragma once

#include <sys/uio.h>

#include "daemon/results/dump_source.h"
#include "lib/dump/formats.h"

struct collected_dump {
	struct dump dump;
	int err; /* the globals could not be read; -ESRCH if the trace has ended */
	struct error error;
	struct error exposition_error; /* its message is "" unless a prometheus probe has failed */

	int copy; /* the module's copy of the globals, or -1 */
	int exposition_fd;
	struct iovec records;
	struct buffer exposition;
};

/*
 * Needs privileges. Has the module copy the selected globals, unless copy is that of an earlier
 * worker and not -1. The source outlives the result.
 */
void collect_open(struct collected_dump *collected, const struct dump_source *source,
		  const struct dump_request *request, int copy);

/* These read traced programs' strings, and so come after worker_confine(). */
void collect_globals(struct collected_dump *collected);
/* Runs the prometheus probes, if the request's format shows them. */
void collect_exposition(struct collected_dump *collected);

void collect_release(struct collected_dump *collected);
