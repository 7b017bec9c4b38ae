/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walker's fast path, which takes cached steps for as long as there are any. A walk spends its
 * time here, so this is compiled into each host with that host's way to read memory, and calls
 * nothing. It takes a step whole or not at all, and leaves every failure to the general walker.
 */
#pragma once

#include "runtime/stack/step_cache.h"
#include "runtime/stack/walk.h"

/* The host's side of a cached walk. Its two functions are __always_inline. */
struct tc_cached_walk_host;
typedef bool tc_read_fn(const struct tc_cached_walk_host *host, u64 address, u64 *ret);
/* Returns false unless address is in a mapped object, all at offsets that fit a frame. */
typedef bool tc_span_fn(const struct tc_cached_walk_host *host, u64 address,
			struct tc_code_span *ret);

struct tc_cached_walk_host {
	const void *mappings;
	u64 low, size;		   /* the addresses that may be read */
	enum tc_frame_kind kind;   /* of the frames in its spans */
	enum tc_found_by found_by; /* what callers are marked with */
};

static __always_inline u64 tc_key_bits(const struct tc_cached_walk_host *host,
				       enum tc_found_by found_by, bool is_return)
{
	const struct tc_frame frame = { .kind = host->kind,
					.found_by = found_by,
					.is_return = is_return };

	return frame.key;
}

static __always_inline bool tc_cached_walk_read_fp(const struct tc_walk *walk,
						   const struct tc_cached_walk_host *host,
						   tc_read_fn read, u64 *ret)
{
	if (walk->fp.kind == TC_SAVED_IN_MEMORY)
		return read(host, walk->fp.word, ret);
	*ret = walk->fp.word;
	return walk->fp.kind == TC_SAVED_VALUE;
}

/* Has walk->returns describe the return addresses that lead into span, with their whole keys. */
static __always_inline void tc_enter_span(struct tc_walk *walk,
					  const struct tc_cached_walk_host *host,
					  struct tc_code_span span)
{
	walk->returns =
		(struct tc_code_span){ span.start + 1, span.size,
				       span.key_bias + tc_key_bits(host, host->found_by, true) };
}

/* A stack tends to go to and fro between a program and a library, so the last span is kept. */
static __always_inline bool tc_change_span(struct tc_walk *walk,
					   const struct tc_cached_walk_host *host,
					   tc_span_fn find_span, u64 caller)
{
	struct tc_code_span span = walk->earlier_returns;

	walk->earlier_returns = walk->returns;
	walk->returns = span;
	if (caller - span.start < span.size)
		return true;
	if (!find_span(host, caller - 1, &span))
		return false;
	tc_enter_span(walk, host, span);
	return true;
}

/* Where a cached walk stands. */
struct tc_position {
	struct tc_frame *frame, *limit;
	u64 pc, sp, key;
};

/* A step that has been worked out, but not taken. */
struct tc_caller {
	u64 pc, sp;
	long fp_offset;
};

static __always_inline bool tc_find_caller(struct tc_walk *walk,
					   const struct tc_cached_walk_host *host, tc_read_fn read,
					   const struct tc_position *at, struct tc_caller *ret)
{
	const struct tc_step *step = tc_step_cache_set(walk->steps, at->key);
	u64 fp;

	if (unlikely(step->key != at->key) && (++step)->key != at->key)
		return false;
	at->frame->pc = at->pc;
	at->frame->key = at->key;
	if (likely(step->kind == TC_STEP_FROM_SP))
		ret->sp = at->sp + step->cfa_offset;
	else if (step->kind == TC_STEP_FROM_FP && tc_cached_walk_read_fp(walk, host, read, &fp) &&
		 fp + step->cfa_offset > at->sp)
		ret->sp = fp + step->cfa_offset;
	else
		return false;
	ret->fp_offset = step->fp_offset;
	if (unlikely(!read(host, ret->sp + step->ra_offset, &ret->pc)))
		return false;
	ret->pc = tc_walk_strip(walk, ret->pc);
	return true;
}

/* The caller is among walk->returns. Returns whether there is room for its frame. */
static __always_inline bool tc_move_to_caller(struct tc_walk *walk, struct tc_position *at,
					      struct tc_caller caller)
{
	if (caller.fp_offset)
		walk->fp = tc_saved_in_memory(caller.sp + caller.fp_offset);
	at->sp = caller.sp;
	at->pc = caller.pc;
	at->key = caller.pc + walk->returns.key_bias;
	return likely(++at->frame != at->limit);
}

/* The steps within one span have a loop to themselves, so that it gets the registers. */
static __always_inline void tc_take_steps(struct tc_walk *walk,
					  const struct tc_cached_walk_host *host, tc_read_fn read,
					  tc_span_fn find_span, struct tc_position *at)
{
	struct tc_caller caller;

	do {
		for (;;) {
			if (!tc_find_caller(walk, host, read, at, &caller))
				return;
			if (unlikely(caller.pc - walk->returns.start >= walk->returns.size))
				break;
			if (!tc_move_to_caller(walk, at, caller))
				return;
		}
	} while (tc_change_span(walk, host, find_span, caller.pc) &&
		 tc_move_to_caller(walk, at, caller));
}

/*
 * The walk stands at a frame that it has not added, and no return address in a span is diverted.
 * Afterwards it stands at such a frame again, and its step is returned; or NULL if it has none or
 * there is no room. But a frame whose step is OUTERMOST has been added. The auxiliary register is
 * seldom needed, so it is lost.
 */
static __always_inline const struct tc_step *tc_walk_cached(struct tc_walk *walk,
							    const struct tc_cached_walk_host *host,
							    tc_read_fn read, tc_span_fn find_span)
{
	struct tc_position at = { .frame = walk->frames + walk->depth,
				  .limit = walk->frames + walk->max_depth,
				  .pc = walk->pc,
				  .sp = walk->sp };
	const struct tc_step *step;
	struct tc_code_span span;

	if (walk->depth == walk->max_depth || at.sp > U64_MAX - U16_MAX ||
	    !find_span(host, at.pc - !walk->is_interrupted, &span))
		return NULL;
	at.key = at.pc + span.key_bias + tc_key_bits(host, walk->found_by, !walk->is_interrupted);
	tc_enter_span(walk, host, span);
	walk->earlier_returns = (struct tc_code_span){};
	tc_take_steps(walk, host, read, find_span, &at);

	/* Every step goes up the stack. */
	if (at.sp != walk->sp) {
		walk->pc = at.pc;
		walk->sp = at.sp;
		walk->aux.kind = TC_SAVED_LOST;
		walk->is_interrupted = false;
		walk->found_by = host->found_by;
		walk->depth = at.frame - walk->frames;
	}
	step = walk->depth < walk->max_depth ? tc_step_cache_find(walk->steps, at.key) : NULL;
	if (step && step->kind == TC_STEP_OUTERMOST)
		walk->depth++;
	return step;
}
