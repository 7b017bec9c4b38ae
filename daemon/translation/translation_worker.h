/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The worker that translates a trace's script, and what it sends back. */
#pragma once

#include "base/wire.h"
#include "daemon/translation/job.h"

struct translation_outcome {
	bool has_failed;
	u32 lacks;
	const void *output, *bundle, *embedded_c, *wanted;
	size_t output_size, bundle_size, embedded_c_size, wanted_size;
	const char *diagnostics;
	const char *verdicts;		   /* for TC_CMD_ASSUMPTIONS_SET; or NULL */
	VEC(struct file_version) versions; /* of the bundle's targets, as they were read */
	string_list preloads;		   /* as they were given to the opener */
};

void wire_translation_outcome(struct wire *wire, struct translation_outcome *outcome);

/* A job_type's run(); arg is a struct translation_job. */
int translate_in_worker(void *arg, struct worker *worker, struct error *error);
