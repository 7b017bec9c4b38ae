/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stride: as many cached steps as follow one another. This is where a walk spends its time, so it
 * is compiled into each host with that host's way to read memory, and calls nothing. It takes a
 * step whole or not at all, and leaves every failure for the general walker to find and to name.
 */
#pragma once

#include "runtime/stack/steps.h"
#include "runtime/stack/walk.h"

/* Code in which a frame's label, but for how it was found, is its address plus label_bias. */
struct tc_span {
	u64 start, size;
	u64 label_bias;
};

/* The host's side of a stride. Its two functions are __always_inline. */
struct tc_stride_host;
typedef bool tc_read_fn(const struct tc_stride_host *host, u64 address, u64 *ret);
/* Returns false unless address is in a place's code, all at offsets that fit a frame. */
typedef bool tc_span_fn(const struct tc_stride_host *host, u64 address, struct tc_span *ret);

struct tc_stride_host {
	const void *mappings;
	u64 low, size;		   /* the addresses that may be read */
	enum tc_found_by found_by; /* what callers are marked with */
};

static __always_inline u64 tc_label_of_finding(enum tc_found_by found_by, bool is_return)
{
	return (struct tc_frame){ .found_by = found_by, .is_return = is_return }.label;
}

static __always_inline bool tc_stride_read_fp(const struct tc_walk *walk,
					      const struct tc_stride_host *host, tc_read_fn read,
					      u64 *ret)
{
	if (walk->fp.kind == TC_SAVED_IN_MEMORY)
		return read(host, walk->fp.word, ret);
	*ret = walk->fp.word;
	return walk->fp.kind == TC_SAVED_VALUE;
}

/* The return addresses that lead into span, with their whole labels. */
static __always_inline struct tc_span tc_span_of_returns(struct tc_span span, u64 finding)
{
	return (struct tc_span){ span.start + 1, span.size, span.label_bias + finding };
}

/* Where a stride stands. */
struct tc_position {
	struct tc_frame *frame;
	u64 pc, sp, label;
};

static __always_inline void tc_take_steps(struct tc_walk *walk, const struct tc_stride_host *host,
					  tc_read_fn read, tc_span_fn find_span,
					  struct tc_span span, struct tc_position *at)
{
	const struct tc_frame *const limit = walk->frames + walk->max_depth;
	const u64 finding = tc_label_of_finding(host->found_by, true);
	const struct tc_steps *const steps = walk->steps;
	struct tc_span earlier = {};

	span = tc_span_of_returns(span, finding);
	do {
		const struct tc_step *step = tc_steps_set(steps, at->label);
		u64 cfa, caller;

		if (unlikely(step->label != at->label) && (++step)->label != at->label)
			return;
		at->frame->pc = at->pc;
		at->frame->label = at->label;
		if (likely(step->kind == TC_STEP_FROM_SP))
			cfa = at->sp + step->cfa_offset;
		else if (step->kind != TC_STEP_FROM_FP ||
			 !tc_stride_read_fp(walk, host, read, &cfa) ||
			 (cfa += step->cfa_offset) <= at->sp)
			return;
		if (unlikely(!read(host, cfa + step->ra_offset, &caller)))
			return;
		caller = tc_walk_strip(walk, caller);
		if (unlikely(caller - span.start >= span.size)) {
			/* A stack tends to go to and fro between a program and a library. */
			struct tc_span next = earlier;

			if (caller - next.start >= next.size) {
				if (!find_span(host, caller - 1, &next))
					return;
				next = tc_span_of_returns(next, finding);
			}
			earlier = span;
			span = next;
		}
		if (step->fp_offset)
			walk->fp = tc_saved_in_memory(cfa + step->fp_offset);
		at->sp = cfa;
		at->pc = caller;
		at->label = caller + span.label_bias;
	} while (likely(++at->frame != limit));
}

/*
 * The walk stands at a frame that it has not added, and no return address in a span is diverted.
 * Afterwards it stands at such a frame again, and its step is returned; or NULL if it has none or
 * there is no room. But a frame whose step is OUTERMOST has been added. The auxiliary register is
 * seldom needed, so it is lost.
 */
static __always_inline const struct tc_step *tc_stride(struct tc_walk *walk,
						       const struct tc_stride_host *host,
						       tc_read_fn read, tc_span_fn find_span)
{
	struct tc_position at = { walk->frames + walk->depth, walk->pc, walk->sp };
	const struct tc_step *step;
	struct tc_span span;

	if (walk->depth == walk->max_depth || at.sp > U64_MAX - U16_MAX ||
	    !find_span(host, at.pc - !walk->is_interrupted, &span))
		return NULL;
	at.label = at.pc + span.label_bias +
		   tc_label_of_finding(walk->found_by, !walk->is_interrupted);
	tc_take_steps(walk, host, read, find_span, span, &at);

	/* Every step goes up the stack. */
	if (at.sp != walk->sp) {
		walk->pc = at.pc;
		walk->sp = at.sp;
		walk->aux.kind = TC_SAVED_LOST;
		walk->is_interrupted = false;
		walk->found_by = host->found_by;
		walk->depth = at.frame - walk->frames;
	}
	step = walk->depth < walk->max_depth ? tc_steps_find(walk->steps, at.label) : NULL;
	if (step && step->kind == TC_STEP_OUTERMOST)
		walk->depth++;
	return step;
}
