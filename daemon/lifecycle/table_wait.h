/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which tables a trace needs, and the wait for those that must be there before it starts. */
#pragma once

#include "daemon/trace/trace.h"

/* preloads is set if it is running and needs any. */
struct demand trace_demand(const struct trace *trace);

struct table_wait *table_wait_new(struct trace *trace);
void table_wait_free(struct table_wait *wait);

/* Returns false, and has the trace woken, while there is more to wait for. It may fail the trace.
 */
bool table_wait_for_kernel(struct table_wait *wait);
/* Asks for the tables of the target, its libraries, and what -d names. */
void table_wait_begin_preloading(struct table_wait *wait);
/* As for the kernel, but the wait is bounded, and nothing fails. */
bool table_wait_for_preloads(struct table_wait *wait);
