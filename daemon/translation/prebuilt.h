/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace that comes as a bundle file. One worker unpacks the file, and reads nothing else. Then a
 * translation's worker, which may meet untrusted files, only checks the builds of the probed files.
 */
#pragma once

#include "daemon/trace/trace.h"

/* The first worker; arg is a struct translation_job. It stores the tables; see bundled_tables.h. */
int prebuilt_unpack(void *arg, struct worker *worker, struct error *error);
/* From its result: gives the bundle, and sets the trace's companion and spec. ret is to be freed
 * even on failure. */
int prebuilt_take(struct trace *trace, const struct job_result *result, struct bundle **ret,
		  struct error *error);

/* In place of translate(). The result's bundle is the one that is given. */
int prebuilt_check(struct bundle *bundle, const struct opener *opener,
		   struct translate_result *ret);
