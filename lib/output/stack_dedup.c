// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/stack_dedup.h"

#include "base/cleanup.h"
#include "lib/symbolizer/stack_id.h"

#define MAX_SEEN_BYTES (16U << 20)

/* A stack that one probe printed in one process, in this window or the last. */
struct seen_stack {
	struct buffer key;
	bool is_recent;	 /* in this window */
	bool is_folding; /* its repeats were above the rate, so they are only counted */
	u64 count;	 /* of repeats that are not yet logged */
	struct buffer first_repeat;
	size_t cost; /* in bytes */
};

void stack_dedup_init(struct stack_dedup *dedup, u32 first_rate, u32 rate)
{
	*dedup =
		(struct stack_dedup){ .rate = rate,
				      .new_stacks = ratelimit_new(first_rate, DEDUP_WINDOW_SECONDS),
				      .repeated_stacks = ratelimit_new(rate, 1) };
}

static void free_seen(void *value)
{
	struct seen_stack *seen = value;

	buffer_release(&seen->key);
	buffer_release(&seen->first_repeat);
	free(seen);
}

void stack_dedup_release(struct stack_dedup *dedup)
{
	table_release(&dedup->seen, free_seen);
	buffer_release(&dedup->key);
}

static void make_key(struct buffer *key, const struct sink_hit *hit, const struct sink_stack *stack)
{
	/* A probe point's text stays where it is for as long as the trace runs. */
	const u64 words[] = { stack_id(stack->symbolized), stack->symbolized->end,
			      (uintptr_t)hit->point, stack->record ? stack->record->pid : 0 };

	buffer_truncate(key, 0);
	buffer_add(key, words, sizeof(words));
	/* From a printf, it comes with other text that folding must not lose. */
	if (!stack->record)
		buffer_add(key, stack->printf_text.data, stack->printf_text.size);
}

/* An estimate. TRACE_FRAME_DETAILS takes about twice as much as MESSAGE. */
static size_t entry_size(const struct sink_stack *stack)
{
	return sink_stack_text(stack).size *
		       (stack->symbolized->level == SYMBOLIZE_SOURCE ? 3 : 1) +
	       strlen(stack_object_addresses(stack->symbolized));
}

static void remember(struct stack_dedup *dedup, const struct sink_stack *stack)
{
	const struct buffer *key = &dedup->key;
	struct seen_stack *seen = NEW(struct seen_stack);

	buffer_add(&seen->key, key->data, key->size);
	seen->is_recent = true;
	seen->cost = sizeof(*seen) + 2 * key->size + entry_size(stack);
	dedup->seen_bytes += seen->cost;
	table_put(&dedup->seen, key->data, key->size, seen);
}

enum dedup_verdict stack_dedup_check(struct stack_dedup *dedup, const struct sink_hit *hit,
				     const struct sink_stack *stack, struct buffer **ret_entry)
{
	struct seen_stack *seen;

	make_key(&dedup->key, hit, stack);
	seen = table_get(&dedup->seen, dedup->key.data, dedup->key.size);
	if (!seen) {
		if (!ratelimit_allows(&dedup->new_stacks, hit->time_ns))
			return DEDUP_DROP;
		if (dedup->seen_bytes < MAX_SEEN_BYTES)
			remember(dedup, stack);
		return DEDUP_LOG;
	}

	seen->is_recent = true;
	if (!seen->is_folding && ratelimit_allows(&dedup->repeated_stacks, hit->time_ns))
		return DEDUP_LOG;
	seen->is_folding = true;
	dedup->pending++;
	if (!seen->count++)
		*ret_entry = &seen->first_repeat;
	return DEDUP_COUNTED;
}

struct window_end {
	struct stack_dedup *dedup;
	void (*log)(void *arg, struct buffer *entry, u64 count);
	void *arg;
};

static void end_window_of(void *value, void *arg)
{
	const struct window_end *end = arg;
	struct stack_dedup *dedup = end->dedup;
	struct seen_stack *seen = value;

	if (!seen->is_recent) {
		dedup->seen_bytes -= seen->cost;
		table_remove(&dedup->seen, seen->key.data, seen->key.size);
		free_seen(seen);
		return;
	}
	dedup->pending -= seen->count;
	if (seen->count)
		end->log(end->arg, &seen->first_repeat, seen->count);
	seen->is_folding = seen->count > (u64)dedup->rate * DEDUP_WINDOW_SECONDS;
	seen->is_recent = false;
	seen->count = 0;
}

void stack_dedup_end_window(struct stack_dedup *dedup,
			    void (*log)(void *arg, struct buffer *entry, u64 count), void *arg)
{
	table_for_each(&dedup->seen, end_window_of, &(struct window_end){ dedup, log, arg });
}
