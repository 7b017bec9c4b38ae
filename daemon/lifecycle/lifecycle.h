/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state machine of a trace; see enum trace_state. */
#pragma once

#include "daemon/trace/trace.h"

/* Takes over the spec. The trace is listed, has no owner, and is TRACE_INACTIVE. */
struct trace *trace_new(struct trace_set *set, const struct trace_spec *spec);
/* Forgets the trace at once, and leaves its slot alone. One that is stopped frees itself. */
void trace_free(struct trace *trace);

/* An inactive trace goes on with one of these two. The first begins to translate it. */
void trace_launch(struct trace *trace);
/* Takes over a slot that an earlier daemon left. problem says why it has no bundle, or is NULL. */
void trace_take_slot(struct trace *trace, const struct tc_slot_info *slot, const char *problem);

/* For the owner: runs the begin probes and arms. False unless it was prepared, or is stopping. */
bool trace_start(struct trace *trace);
