/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Loading a script, for its host: the module, or runtime/user/. exec/context.h is for running it.
 */
#pragma once

#include "runtime/exec/context.h"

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
