/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which stacks the journal gets at once, and counts the others over a window of time. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "lib/output/ratelimit.h"
#include "lib/output/sink.h"

#define DEDUP_WINDOW_SECONDS 10

struct stack_dedup {
	u32 rate;
	struct ratelimit new_stacks, repeated_stacks;
	struct table seen; /* a stack, its probe and its process, to struct seen_stack */
	size_t seen_bytes;
	struct buffer key; /* scratch */
	u64 pending;	   /* counted, and not yet handed out */
};

enum dedup_verdict { DEDUP_LOG, DEDUP_COUNTED, DEDUP_DROP };

/* first_rate is for stacks that are new, and rate for those that are not. */
void stack_dedup_init(struct stack_dedup *dedup, u32 first_rate, u32 rate);
void stack_dedup_release(struct stack_dedup *dedup);

/* For the first that is counted in a window, sets ret_entry to an entry to describe it in. */
enum dedup_verdict stack_dedup_check(struct stack_dedup *dedup, const struct sink_hit *hit,
				     const struct sink_stack *stack, struct buffer **ret_entry);

/* Hands out each entry with its count, for log() to empty, and forgets stacks that have stopped. */
void stack_dedup_end_window(struct stack_dedup *dedup,
			    void (*log)(void *arg, struct buffer *entry, u64 count), void *arg);
