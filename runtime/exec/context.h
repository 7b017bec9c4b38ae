/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a handler runs with, as its host sees it. The host is the module, or runtime/user/.
 *
 * A handler runs on a lane (abi/ring.h), with that lane's context. The host lets nothing else run
 * on the lane meanwhile: in the kernel, interrupts are off and a nested hit is counted and skipped.
 * Handlers on the control lane may sleep, and run only while no other handler of the program does.
 * A preemptible handler on the report lane starts like any other, but may be suspended.
 */
#pragma once

#include "runtime/abi/limits.h"
#include "runtime/abi/ring.h"
#include "runtime/quota.h"

struct tc_program;
struct tc_pool;

enum tc_result {
	TC_RESULT_DONE,
	TC_RESULT_LOCK_TIMEOUT, /* skipped, with no effect */
	TC_RESULT_EXCLUDED,	/* likewise: it needs globals that a long report has */
	TC_RESULT_CUT_SHORT,	/* a lock timed out halfway */
	TC_RESULT_ERROR,	/* an uncaught error */
	TC_RESULT_STARVED,	/* likewise, for want of memory that its own limit would allow */
	TC_RESULT_SUSPENDED,	/* see tc_handler_resume() */
};

/* The host's part of a struct tc_lane. The rest is the runtime's. */
struct tc_context {
	/* Set by the host before each run. */
	const u32 *site_number; /* within the host's own struct for the site */
	void *hit[4];		/* the host's own: registers, arguments */
	void *task;		/* likewise */
	bool needs_slow_path;	/* likewise */
	bool has_output; /* set by the first record; the host then calls tc_output_finish() */

	/* Set by the host once. */
	void *host;
	void *host_lane;
	struct tc_ring ring;

	/* Set when the program is loaded. */
	struct tc_program *program;
	struct tc_pool *pool;
	u32 lane;
	u32 string_size; /* of every string buffer, with the NUL */
	bool is_control;
	bool may_sleep; /* between tc_host_preempt_enable() and tc_host_preempt_disable() */

	u64 lost_output;       /* hits whose output did not fit the ring */
	bool is_losing_output; /* some of this hit's did not */
	bool has_lost_output;  /* set with that, for the host to clear */
};

static inline enum tc_result tc_handler_run(const struct tc_native *handler,
					    struct tc_context *context)
{
	return handler->entry(context, handler->argument);
}

/* Publishes the hit's output, or drops all of it and counts that. Clears has_output. */
void tc_output_finish(struct tc_context *context);
/* The same for a hit that has output, if none was lost and the reader sleeps on. Else false. */
static inline bool tc_output_finish_fast(struct tc_context *context)
{
	if (context->is_losing_output || tc_ring_wakes_reader(&context->ring))
		return false;
	context->has_output = false;
	tc_ring_show(&context->ring);
	return true;
}

/* Room for a record of size bytes, header included, in this hit's output; NULL if it is lost. */
void *tc_output_reserve(struct tc_context *context, enum tc_record_type type, u32 detail, u32 size);

/* Makes the built-in that calls it fail with an error that the script can catch. */
__attribute__((format(printf, 2, 3))) void tc_raise(struct tc_context *context, const char *format,
						    ...);

/* The pool: memory for handlers. Safe on any lane; NULL if it is dry, which is counted. */
#define TC_POOL_MAX_ALLOC (128U << 10)
void *tc_pool_alloc(struct tc_context *context, u32 size);
void tc_pool_free(struct tc_context *context, void *memory, u32 size);
/* Runs like a handler. Frees some of what has been deleted, and returns whether to call again. */
bool tc_pool_collect(struct tc_context *context);
/* May sleep, and may run beside handlers. Fills the reserve, and gives back what is beyond it. */
void tc_pool_refill(struct tc_pool *pool);
/* In an interrupt: fills most of it, so that handlers need not wait for a thread to get a CPU. */
bool tc_pool_refill_atomically(struct tc_pool *pool); /* false if it got too little */
bool tc_pool_is_running_out(const struct tc_pool *pool);
u64 tc_pool_size(const struct tc_pool *pool);
u64 tc_pool_failures(const struct tc_pool *pool);
/* An allocation has failed at a limit, and little has been freed since. */
bool tc_pool_is_full(const struct tc_pool *pool);
