/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The step cache: for frames seen before, how to get to the caller. It goes by the frame's key,
 * which has no absolute address, so all processes that map a file share its steps. It holds no
 * pointers: a stale step gives a wrong frame at worst. One walk at a time may use a cache.
 */
#pragma once

#include "runtime/stack/frame.h"
#include "runtime/tables/unwind.h"

#define TC_STEP_SETS 1024

#ifdef __aarch64__
#define TC_CODE_ALIGNMENT 4
#else
#define TC_CODE_ALIGNMENT 1
#endif

enum tc_step_kind {
	TC_STEP_FROM_SP, /* the CFA is the stack pointer plus cfa_offset */
	TC_STEP_FROM_FP,
	TC_STEP_OUTERMOST,
	TC_STEP_ENTRY, /* into the kernel: the registers are at the stack pointer plus cfa_offset */
	TC_STEP_OTHER, /* too unusual for a step */
};

/* The other two offsets count from the CFA. fp_offset is 0 if the register has not changed. */
struct tc_step {
	u64 key;
	u16 cfa_offset; /* not 0 in a step from the stack pointer */
	s16 ra_offset, fp_offset;
	u8 kind; /* enum tc_step_kind */
};

/* Zeroed means empty. */
struct tc_step_cache {
	struct tc_step sets[TC_STEP_SETS][2];
};

/* The two steps that may be a key's. The low bits of call sites are as good as random. */
#define tc_step_cache_set(steps, key) ((steps)->sets[(key) / TC_CODE_ALIGNMENT % TC_STEP_SETS])

static __always_inline const struct tc_step *tc_step_cache_find(const struct tc_step_cache *steps,
								u64 key)
{
	const struct tc_step *set = tc_step_cache_set(steps, key);

	if (likely(set[0].key == key))
		return &set[0];
	return set[1].key == key ? &set[1] : NULL;
}

/* Keeps the step of a frame that has none yet, instead of an older one. */
void tc_step_cache_add(struct tc_step_cache *steps, const struct tc_frame *frame,
		       struct tc_step step);

/* The step that does what a rule for 64-bit code does. */
struct tc_step tc_step_of_rule(const struct tc_rule *rule, struct tc_machine_registers registers);
