/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stacks in a trace's records, symbolized. A busy probe prints the same few stacks, so each is
 * symbolized once in a drain.
 */
#pragma once

#include "base/table.h"
#include "lib/output/output.h"

#define RECENT_STACKS 64

struct stack_cache {
	const struct output_host *host;
	struct symbolizer symbolizer;
	struct table resolved; /* the current hit's pending stacks: serial to struct buffer */
	struct table stacks;   /* a level and a stack's data to struct cached_stack */
	struct cached_stack *recent[RECENT_STACKS]; /* some of those, by a cheaper hash */
	struct buffer key;
	struct arena arena;
};

/* config outlives the cache. */
void stack_cache_init(struct stack_cache *cache, const struct output_config *config);

/* Asks the host for all that the checked stack needs. Returns false if some is yet to come. */
bool stack_cache_is_ready(struct stack_cache *cache, const struct tc_stack_data *stack,
			  enum symbolize_level level);
/* For a stack that was found ready. The result lasts until stack_cache_clear(). */
struct symbolized_stack *stack_cache_get(struct stack_cache *cache,
					 const struct tc_stack_data *stack,
					 enum symbolize_level level);

void stack_cache_end_hit(struct stack_cache *cache);
/* After each drain, since the host's tables may then move. */
void stack_cache_clear(struct stack_cache *cache);
void stack_cache_release(struct stack_cache *cache);
