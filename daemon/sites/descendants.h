/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A descendant of the target may have its own copies of the probed files, as in a container. The
 * module holds such a process; see TC_CMD_SLOT_WATCH_PATHS. The script is then translated as that
 * process sees the files, and those that have no sites yet get them.
 */
#pragma once

#include "daemon/trace/trace.h"

struct descendants *descendants_new(struct trace *trace);
void descendants_free(struct descendants *self);

/* Once the slot has its first sites. */
int descendants_watch(const struct trace *trace, struct error *error);
/* Returns false while a process is being worked on. */
bool descendants_advance(struct descendants *self);
/* The caller has cancelled any translation. */
void descendants_cancel(struct descendants *self);
