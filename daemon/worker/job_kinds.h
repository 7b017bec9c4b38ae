/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sets a kind of job apart from the default, which is a confined worker and a few attempts. */
#pragma once

#include "daemon/worker/sandbox.h"

struct job_kind {
	const char *name;
	struct privileges privileges;
	/* It only opens things as root, and must call worker_confine() before it parses them. */
	bool confines_itself;
	bool may_take_all_memory; /* rather than half */
	bool persists;		  /* see job_persist() */
};

/* By the name of a job_type. Never NULL. */
const struct job_kind *job_kind_named(const char *name);
