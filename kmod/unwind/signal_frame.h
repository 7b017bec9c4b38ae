/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Signal frames, for a snapshot that has to follow a handler back without its tables. */
#pragma once

#include <linux/sched.h>
#include <linux/signal.h>
#include <asm/sigcontext.h>
#include <asm/ucontext.h>

#include "runtime/stack/snapshot.h"

#define READ_FIELD(walk, address, type, field, ret) \
	(walk)->ops->read(walk, (address) + offsetof(type, field), ret)

/* A ucontext describes the signal stack itself. */
static inline bool is_context_of_signal_stack(struct tc_walk *walk, u64 at)
{
	u64 base, size;

	return READ_FIELD(walk, at, struct ucontext, uc_stack.ss_sp, &base) &&
	       base == current->sas_ss_sp &&
	       READ_FIELD(walk, at, struct ucontext, uc_stack.ss_size, &size) &&
	       size == current->sas_ss_size;
}

/* The stack pointer that the outermost handler on the current task's signal stack interrupted. */
bool find_interrupted_sp(struct tc_walk *walk, struct tc_stack_span signal_stack, u64 *ret);
