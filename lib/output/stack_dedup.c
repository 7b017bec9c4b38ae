// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/stack_dedup.h"

#include "base/cleanup.h"

#define MAX_SEEN_BYTES (16U << 20)

/* A stack that one probe printed in one process, in this window or the last. */
struct seen_stack {
	struct buffer key;
	bool is_recent;	 /* in this window */
	bool is_folding; /* its repeats were above the rate, so the limiter is not asked */
	u64 count;	 /* of repeats that are not yet logged */
	struct buffer first_repeat;
	size_t cost; /* in bytes */
};

void repeats_init(struct repeats *repeats, u32 first_rate, u32 rate)
{
	*repeats = (struct repeats){ .rate = rate,
				     .firsts = limiter_new(first_rate, REPEATS_WINDOW_SECONDS),
				     .others = limiter_new(rate, 1) };
}

static void free_seen(void *value)
{
	struct seen_stack *seen = value;

	buffer_release(&seen->key);
	buffer_release(&seen->first_repeat);
	free(seen);
}

void repeats_release(struct repeats *repeats)
{
	table_release(&repeats->seen, free_seen);
	buffer_release(&repeats->key);
}

static void make_key(struct buffer *key, const struct sink_hit *hit, const struct sink_stack *stack)
{
	/* The texts stay where they are for as long as the trace, so their addresses stand for
	 * them. */
	const u64 words[] = { stack->id, (uintptr_t)stack->end, (uintptr_t)hit->point,
			      stack->record ? stack->record->pid : 0 };

	buffer_truncate(key, 0);
	buffer_add(key, words, sizeof(words));
	/* From a printf, it comes with other text that folding must not lose. */
	if (!stack->record)
		buffer_add(key, stack->text, stack->text_size);
}

static void remember(struct repeats *repeats, const struct sink_stack *stack)
{
	const struct buffer *key = &repeats->key;
	struct seen_stack *seen = NEW(struct seen_stack);

	buffer_add(&seen->key, key->data, key->size);
	seen->is_recent = true;
	seen->cost = sizeof(*seen) + 2 * key->size + stack->text_size + strlen(stack->frames);
	repeats->seen_bytes += seen->cost;
	table_put(&repeats->seen, key->data, key->size, seen);
}

enum repeat_verdict repeats_judge(struct repeats *repeats, const struct sink_hit *hit,
				  const struct sink_stack *stack, struct buffer **ret_entry)
{
	struct seen_stack *seen;

	make_key(&repeats->key, hit, stack);
	seen = table_get(&repeats->seen, repeats->key.data, repeats->key.size);
	if (!seen) {
		if (!limiter_admits(&repeats->firsts, hit->time_ns))
			return REPEAT_DROP;
		if (repeats->seen_bytes < MAX_SEEN_BYTES)
			remember(repeats, stack);
		return REPEAT_LOG;
	}

	seen->is_recent = true;
	if (!seen->is_folding && limiter_admits(&repeats->others, hit->time_ns))
		return REPEAT_LOG;
	seen->is_folding = true;
	repeats->pending++;
	if (!seen->count++)
		*ret_entry = &seen->first_repeat;
	return REPEAT_COUNTED;
}

struct window_end {
	struct repeats *repeats;
	void (*log)(void *arg, struct buffer *entry, u64 count);
	void *arg;
};

static void end_window_of(void *value, void *arg)
{
	const struct window_end *end = arg;
	struct repeats *repeats = end->repeats;
	struct seen_stack *seen = value;

	if (!seen->is_recent) {
		repeats->seen_bytes -= seen->cost;
		table_remove(&repeats->seen, seen->key.data, seen->key.size);
		free_seen(seen);
		return;
	}
	repeats->pending -= seen->count;
	if (seen->count)
		end->log(end->arg, &seen->first_repeat, seen->count);
	seen->is_folding = seen->count > (u64)repeats->rate * REPEATS_WINDOW_SECONDS;
	seen->is_recent = false;
	seen->count = 0;
}

void repeats_end_window(struct repeats *repeats,
			void (*log)(void *arg, struct buffer *entry, u64 count), void *arg)
{
	table_for_each(&repeats->seen, end_window_of, &(struct window_end){ repeats, log, arg });
}
