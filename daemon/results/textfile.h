/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The file for node_exporter's textfile collector: the health counters, and the globals of the
 * traces with Metrics=yes. Only the latter take a dump job.
 */
#pragma once

#include "daemon/results/dump_job.h"

struct textfile;

/* Both outlive it. */
struct textfile *textfile_new(struct trace_set *traces, struct dumps *dumps);
/* The file stays, so that a restart leaves no gap. Accepts NULL. */
void textfile_free(struct textfile *textfile);
