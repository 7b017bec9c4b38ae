/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A host with no kernel, for --runtime=user and for tests. It runs begin, end, error and timer
 * sites in the calling thread, and writes the same rings as a module on a machine with one CPU.
 */
#pragma once

#include "base/error.h"
#include "runtime/abi/site.h"
#include "runtime/exec/context.h"

#define TC_USER_LANES TC_LANES(1)

struct tc_user_host;

struct tc_user_config {
	struct tc_limits limits;
	u32 ring_size; /* each lane's; 0 for 1 MiB */
	u32 target_pid;
	/* Consumes what the rings hold. Called after each hit with output, and when one is full. */
	void (*drain)(void *data);
	/* Or NULL. Called whenever a long report lets others run. */
	void (*meanwhile)(void *data);
	void *data;
};

struct tc_user_site {
	enum tc_site_kind kind;
	u32 number;
	u32 handler;
	u64 period_ns, jitter_ns;
	const char *texts[TC_SITE_TEXT_COUNT]; /* not copied; NULL is "" */
};

enum tc_user_state {
	TC_USER_RUNNING,
	TC_USER_EXITED, /* the script called exit() */
	TC_USER_FAILED, /* more than max_errors */
};

struct tc_user_status {
	enum tc_user_state state;
	u64 hits, errors, lost_output, pool_failures;
};

int tc_user_host_new(const void *image, size_t size, const struct tc_user_config *config,
		     struct tc_user_host **ret, struct error *error);
void tc_user_host_free(struct tc_user_host *host);
int tc_user_host_add_site(struct tc_user_host *host, const struct tc_user_site *site,
			  struct error *error);

/* The mapping that ring.h describes, of TC_USER_LANES rings. */
void *tc_user_host_rings(const struct tc_user_host *host, u32 *ret_ring_size);
const struct tc_user_status *tc_user_host_status(struct tc_user_host *host);

/* Runs the begin sites, up to one that ends the trace, and starts the timers. */
void tc_user_host_start(struct tc_user_host *host);
/*
 * Runs the timers that are due, and never sleeps. Returns when to call again, in nanoseconds of
 * CLOCK_MONOTONIC: U64_MAX if there is no timer. Stop once the state is no longer RUNNING.
 */
u64 tc_user_host_tick(struct tc_user_host *host);
/* Runs the end sites or, if the trace has failed, the error sites. */
void tc_user_host_stop(struct tc_user_host *host);
