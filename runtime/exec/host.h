/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the runtime calls in its host. kmod/ and runtime/user/ each define all of this. */
#pragma once

#include "runtime/exec/context.h"
#include "runtime/image/builtins.h"

#define TC_BUILTIN TC_BUILTIN_PROTOTYPE
#include "runtime/image/host.def"
#undef TC_BUILTIN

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
