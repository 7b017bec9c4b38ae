/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The work that concerns all traces together, from the daemon's start to its exit. */
#pragma once

#include "daemon/trace/trace_set.h"

struct supervisor;

/*
 * Takes over the background slots that an earlier daemon left. From then on it keeps the tables
 * loaded that any trace needs, and has each kernel module probed that comes.
 */
struct supervisor *supervisor_new(struct trace_set *set);
/* Frees all traces. Background slots go on running, for the next daemon. Accepts NULL. */
void supervisor_free(struct supervisor *supervisor);
