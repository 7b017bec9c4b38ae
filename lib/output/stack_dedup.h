/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which stacks the journal gets at once, and counts the others over a window of time. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "lib/output/ratelimit.h"
#include "lib/output/sink.h"

#define REPEATS_WINDOW_SECONDS 10

struct repeats {
	u32 rate;
	struct limiter firsts, others;
	struct table seen; /* a stack, its probe and its process, to struct seen_stack */
	size_t seen_bytes;
	struct buffer key; /* scratch */
	u64 pending;	   /* counted, and not yet handed out */
};

enum repeat_verdict { REPEAT_LOG, REPEAT_COUNTED, REPEAT_DROP };

/* first_rate is for stacks that are new, and rate for those that are not. */
void repeats_init(struct repeats *repeats, u32 first_rate, u32 rate);
void repeats_release(struct repeats *repeats);

/* For the first that is counted in a window, sets ret_entry to an entry to describe it in. */
enum repeat_verdict repeats_judge(struct repeats *repeats, const struct sink_hit *hit,
				  const struct sink_stack *stack, struct buffer **ret_entry);

/* Hands out each entry with its count, for log() to empty, and forgets stacks that have stopped. */
void repeats_end_window(struct repeats *repeats,
			void (*log)(void *arg, struct buffer *entry, u64 count), void *arg);
