/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Getting a running trace's globals out. The copying and the writing are done in workers. */
#pragma once

#include <sys/uio.h>

#include "lib/dump/formats.h"
#include "daemon/lifecycle/reader.h"

/* results.c: for use in a worker, on its copy of the daemon's memory. */

/* A dump, and the module's records that it points into. */
struct results {
	struct dump dump;
	struct iovec records;
};

/* The results are to be released even if this fails. */
int results_init(struct results *results, struct trace *trace, struct error *error);
void results_release(struct results *results);

/* These two take privileges, and return a descriptor. The module copies the wanted globals. */
int results_copy(const struct results *results, const struct trace *trace, struct error *error);
int results_open_exposition(const struct trace *trace);

/* These two read traced programs' strings, and so come after worker_confine(). */
int results_load(struct results *results, int fd, struct error *error);
/*
 * Runs the script's prometheus probes, if any. fd is whatever results_open_exposition() returned.
 * Adds the number of useless lines to left_out.
 */
int results_add_exposition(const struct trace *trace, int fd, struct metrics *to, u64 *left_out,
			   struct error *error);

/* In the daemon too. The names of the script's own globals, with spaces between; to be freed. */
char *results_global_names(const struct trace *trace);

/* True if there is anything to read. */
static inline bool trace_has_results(const struct trace *trace)
{
	return !trace->is_hidden && trace->state == TRACE_RUNNING && trace->has_slot &&
	       trace->bundle;
}

/* health.c: the counters that the daemon has of itself and of its traces. */

void health_add_trace(struct metrics *to, const struct trace *trace);
/* accounts holds what module_slot_accounts() gave. */
void health_add_probes(struct metrics *to, const struct trace *trace,
		       const struct buffer *accounts);
void health_add_daemon(struct metrics *to, const struct trace_set *set);

/* bus/dump.c: the calls of Dump() that are being served. */

struct dumps *dumps_new(struct trace_set *set);
void dumps_free(struct dumps *dumps);
/* When the oldest of them began, or U64_MAX. */
u64 dumps_oldest_ns(const struct dumps *dumps);

/* textfile.c: the file for node_exporter's textfile collector. */

struct textfile *textfile_new(struct trace_set *set);
void textfile_free(struct textfile *textfile);
