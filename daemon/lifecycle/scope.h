/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Unit= and ControlGroup=. A worker asks the host what they mean: before the slot is made, and
 * again whenever that may have changed. A background trace whose name matches nothing is armed by
 * that name all the same, so that it sees the first event, and is shown as waiting.
 */
#pragma once

#include <stdbool.h>

struct trace;

/* A control group's path, a unit's name, or NULL. */
const char *trace_scope(const struct trace *trace);

/* Returns false, and has the trace woken, until scope_names() is known. It may fail the trace. */
bool scope_advance(struct trace *trace);
void scope_end(struct trace *trace);

/* For TC_ATTR_SCOPE; NULL if the trace has no scope. */
const char *scope_names(const struct trace *trace);
/* Why a running trace is waiting; or NULL. */
const char *scope_why_missing(const struct trace *trace);
/* True if the scope is not known to have had a process. */
bool scope_was_empty(const struct trace *trace);
