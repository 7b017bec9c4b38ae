/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Probes in kernel modules. insmod of a traced module blocks until its tables and its sites are
 * loaded. For a build that the trace has not met, the script is translated again first.
 */
#pragma once

#include "daemon/trace/trace.h"

/* Has the loading of the modules that the script names block from now on. */
int kernel_modules_watch(struct trace *trace, struct error *error);
/* Adds sites to the modules that are there. Returns false while one is still being worked on. */
bool kernel_modules_probe(struct trace *trace);
/* Does that for all traces, and unblocks the modules that no trace is working on. */
void kernel_modules_probe_all(struct trace_set *set);
