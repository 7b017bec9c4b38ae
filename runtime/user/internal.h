/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the user-space host shares with its built-ins. A context's site is a tc_user_site. */
#pragma once

#include "base/vec.h"
#include "runtime/user/host.h"

struct tc_user_probe {
	struct tc_user_site site;
	u64 due_ns; /* a timer's */
};

struct tc_user_host {
	struct tc_user_config config;
	struct tc_user_status status;
	struct tc_quota quota;
	struct tc_program *program;
	void *rings;
	VEC(struct tc_user_probe) probes;
};

/* Loads the program with all of its lanes, whose rings are in host->rings. */
int tc_user_host_load(struct tc_user_host *host, const void *image, size_t size, u32 lanes,
		      char *why, size_t why_size);
/* Between hits none is held, and no global is overlaid. */
bool tc_user_host_holds_a_lock(const struct tc_user_host *host);
/* Runs the handler to its end, and publishes its output. */
enum tc_result tc_user_host_run(struct tc_context *context, const struct tc_native *handler);
