/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace that comes as a bundle file. One worker unpacks the file, and reads nothing else. Then a
 * translation's worker, which may meet foreign files, only checks the builds of the probed files.
 */
#pragma once

#include "daemon/trace/trace.h"

/* The first worker; arg is the trace. It leaves the tables where mapped_object_compile() finds
 * them. */
int prebuilt_unpack(void *arg, struct worker *worker, struct error *error);
/* From its result: sets trace->shipment, the companion, and the request's script. */
int prebuilt_take(struct trace *trace, const struct job_result *result, struct error *error);

/* In place of translate(). The result's bundle is the trace's own. */
int prebuilt_check(const struct trace *trace, const struct opener *opener,
		   struct translate_result *ret);
