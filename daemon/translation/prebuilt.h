/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace that comes as a bundle file. One worker unpacks the file, and reads nothing else. Then a
 * translation's worker, which may meet foreign files, only checks the builds of the probed files.
 */
#pragma once

#include "daemon/trace/trace.h"

/* The first worker; arg is the trace. It leaves the tables where place_compile() finds them. */
int shipment_unpack(void *arg, struct worker *worker, struct error *error);
/* From its result: sets trace->shipment, the companion, and the request's script. */
int shipment_take(struct trace *trace, const struct job_result *result, struct error *error);

/* In place of translate(). The result's bundle is the trace's own. */
int shipment_check(const struct trace *trace, const struct opener *opener,
		   struct translate_result *ret);
