/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A loaded script, as its host sees it. The host is the module, or runtime/user/ without a kernel.
 *
 * A handler runs on a lane (ring.h), with that lane's context. The host lets nothing else run on
 * the lane meanwhile: in the kernel, interrupts are off and a nested hit is counted and skipped.
 * Handlers on the control lane may sleep, and run only while no other handler of the program does.
 * A preemptible handler on the report lane starts like any other, but may be suspended.
 */
#pragma once

#include "runtime/quota.h"
#include "runtime/abi/ring.h"

struct tc_program;
struct tc_pool;

/* stap's -D limits. They travel beside the image, and 0 selects the default. */
struct tc_limits {
	u64 memory_max; /* bytes in the pool */
	u32 max_action;
	u32 max_action_interruptible; /* on the control lane */
	u32 max_string_length;	      /* with the NUL */
	u32 max_map_entries;	      /* for arrays with no declared size; 0: as many as fit */
	u32 max_nesting;
	u32 max_backtrace;
	u32 max_errors;	 /* one more stops the trace; U32_MAX: no limit */
	u32 max_skipped; /* likewise */
};

/* What the image's built-ins need from the host. */
enum tc_need {
	TC_NEED_KERNEL_STACKS = 1 << 0,
	TC_NEED_USER_STACKS = 1 << 1,
	TC_NEED_KERNEL_NAMES = 1 << 2, /* symbol tables in the module */
	TC_NEED_USER_NAMES = 1 << 3,
	TC_NEED_LINES = 1 << 4, /* line tables in the module, for the names that are needed */
	TC_NEED_GURU = 1 << 5,	/* changes the system */
	TC_NEED_TARGET_SET = 1 << 9,

	/* Only from tc_handler_needs(): what it takes of the task that it runs in. */
	TC_NEED_OWN_KERNEL_STACK = 1 << 6,
	TC_NEED_OWN_USER_STACK = 1 << 7,
	TC_NEED_USER_MEMORY = 1 << 8,
};

enum tc_result {
	TC_RESULT_DONE,
	TC_RESULT_LOCK_TIMEOUT, /* skipped, with no effect */
	TC_RESULT_EXCLUDED,	/* likewise: it needs globals that a long report has */
	TC_RESULT_CUT_SHORT,	/* a lock timed out halfway */
	TC_RESULT_ERROR,	/* an uncaught error */
	TC_RESULT_STARVED,	/* likewise, for want of memory that its own limit would allow */
	TC_RESULT_SUSPENDED,	/* see tc_handler_resume() */
};

/* The host's share of a context. The rest is the runtime's. */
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

struct tc_program_config {
	struct tc_limits limits;
	u32 lanes;		/* TC_LANES() of the CPUs that there can be */
	bool is_guru;		/* a MAXACTION of U32_MAX then lifts the limit on work too */
	struct tc_quota *quota; /* is charged for all; only the pool gives anything back */
};

/*
 * May sleep. Verifies, lowers and compiles a copy of the image. On failure says why, unless the
 * quota has refused. The program has no CPU's lane yet.
 */
int tc_program_load(const void *image, size_t size, const struct tc_program_config *config,
		    struct tc_program **ret, char *why, size_t why_size);
/* May sleep, and may run beside handlers, but not beside itself. With force, exceeds the quota. */
int tc_program_add_lane(struct tc_program *program, u32 number, bool force);
/* May sleep. No handler is running. The stacks that it refers to are not put. */
void tc_program_free(struct tc_program *program);

const struct tc_limits *tc_program_limits(const struct tc_program *program); /* with defaults */
u32 tc_program_needs(const struct tc_program *program);			     /* enum tc_need */
/* False if the kernel has left any of it to its interpreter. */
bool tc_program_is_native(const struct tc_program *program);
/* NULL if the lane has not been added. */
struct tc_context *tc_program_context(struct tc_program *program, u32 number);
/* Whether handlers write more than errors to the lane's ring. */
bool tc_program_prints_on(const struct tc_program *program, u32 lane);

/* A handler takes its own locks. NULL if the image has no such handler. */
const struct tc_native *tc_program_handler(const struct tc_program *program, u32 number);
/* What it needs, with all that it calls: enum tc_need. 0 if there is no such handler. */
u32 tc_program_handler_needs(const struct tc_program *program, u32 number);

static inline enum tc_result tc_handler_run(const struct tc_native *handler,
					    struct tc_context *context)
{
	return handler->entry(context, handler->argument);
}

/* Whether it belongs on the report lane. */
bool tc_handler_is_preemptible(const struct tc_native *handler);
/* What it needs, with all that it calls: enum tc_need. Only for one that is preemptible. */
u32 tc_handler_needs(const struct tc_native *handler);
/*
 * After TC_RESULT_SUSPENDED, and before the report lane is used for anything else: runs the rest of
 * the handler. The caller is a thread, and has occupied a CPU as for a hit.
 */
enum tc_result tc_handler_resume(struct tc_context *context);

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

/*
 * Replaces provisional stacks in globals and arrays by their twins, merging elements that become
 * one. Runs like a handler on the context's lane and does a bounded piece of the work: returns
 * -EAGAIN to be called again, -EBUSY while a report has the globals, and 0 after a whole pass.
 */
int tc_program_merge_resolved_stacks(struct tc_context *context);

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

/* Implemented by the host, as are the built-ins of builtins/host.def. */

/* A result that lies at `offset` from the pointer at `base` in the context. */
struct tc_inline_load {
	u32 base, offset;
	u8 size; /* 4 or 8 for an unsigned number, 16 for a string; 0 for the pointer itself */
	/* With a guard: 8 bytes, if the byte at that distance from site_number exceeds floor. */
	u32 guard;
	u8 floor;
};

/* Whether a call of the built-in, with this constant if it takes a number, can be a load. */
bool tc_host_inline_load(u32 builtin, s64 argument, struct tc_inline_load *ret);
/* Any context: have tc_pool_collect() and tc_pool_refill() called soon. */
void tc_host_maintain_pool(struct tc_context *context);
bool tc_host_in_nmi(const struct tc_context *context);
/* If may_sleep: lets interrupts and other tasks in, and shuts them out again. */
void tc_host_preempt_enable(struct tc_context *context);
void tc_host_preempt_disable(struct tc_context *context);
/* Whether work that may sleep is to be given up. */
bool tc_host_is_cancelled(const struct tc_context *context);
/* Any context: wake the rings' reader. */
void tc_host_wake_reader(struct tc_context *context);
/* On a lane: whether this uncaught error is to have its ERROR record. */
bool tc_host_reports_error(struct tc_context *context, enum tc_result result);
/* With preemption enabled: sleep until the reader has made room. Returns false once it gives up. */
bool tc_host_wait_for_reader(struct tc_context *context);
