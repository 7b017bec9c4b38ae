// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/stack_cache.h"

struct cached_stack {
	const struct tc_stack_data *data;
	struct symbolized_stack *symbolized;
};

void stack_cache_init(struct stack_cache *cache, const struct output_config *config)
{
	*cache = (struct stack_cache){
		.host = &config->host,
		.symbolizer = { config->host.find_object, config->host.arg, config->names_as_stap },
	};
}

static void free_resolved(void *value)
{
	buffer_release(value);
	free(value);
}

/* The whole of a pending stack, if it can be had, or else the stack itself. NULL until known. */
static const struct tc_stack_data *resolve(struct stack_cache *cache,
					   const struct tc_stack_data *stack)
{
	const struct output_host *host = cache->host;
	struct buffer *whole;

	if (stack->end != TC_END_PENDING || !host->finish_stack)
		return stack;

	whole = table_get(&cache->resolved, &stack->serial, sizeof(stack->serial));
	if (!whole) {
		int err;

		whole = NEW(struct buffer);
		err = host->finish_stack(host->arg, stack->serial, whole);
		if (err == -EAGAIN) {
			free_resolved(whole);
			return NULL;
		}
		if (err)
			buffer_release(whole);
		table_put(&cache->resolved, &stack->serial, sizeof(stack->serial), whole);
	}
	return stack_data_check(whole->data, whole->size) ? (const void *)whole->data : stack;
}

static struct cached_stack **recent_entry(struct stack_cache *cache,
					  const struct tc_stack_data *stack)
{
	u64 hash = 0;

	for (u32 i = 0; i < stack->depth; i++)
		hash = hash * 3 + stack->frames[i].pc;
	return &cache->recent[(hash * 0x9e3779b97f4a7c15 >> 32) % RECENT_STACKS];
}

/* After NULL, cache->key holds the stack's key. */
static struct cached_stack *look_up(struct stack_cache *cache, const struct tc_stack_data *stack,
				    enum symbolize_level level)
{
	struct cached_stack **recent = recent_entry(cache, stack);

	if (*recent && (*recent)->symbolized->level == level &&
	    (*recent)->data->depth == stack->depth &&
	    memcmp((*recent)->data, stack, stack_data_size(stack)) == 0)
		return *recent;

	buffer_truncate(&cache->key, 0);
	buffer_add(&cache->key, &level, sizeof(level));
	buffer_add(&cache->key, stack, stack_data_size(stack));
	return *recent = table_get(&cache->stacks, cache->key.data, cache->key.size);
}

bool stack_cache_is_ready(struct stack_cache *cache, const struct tc_stack_data *stack,
			  enum symbolize_level level)
{
	stack = resolve(cache, stack);
	return stack && (look_up(cache, stack, level) ||
			 symbolizer_is_ready(&cache->symbolizer, stack, level));
}

struct symbolized_stack *stack_cache_get(struct stack_cache *cache,
					 const struct tc_stack_data *stack,
					 enum symbolize_level level)
{
	struct cached_stack *cached;

	stack = resolve(cache, stack) ?: stack;
	cached = look_up(cache, stack, level);
	if (!cached) {
		cached = ARENA_NEW(&cache->arena, struct cached_stack);
		cached->data = arena_memdup(&cache->arena, stack, stack_data_size(stack));
		cached->symbolized = symbolize(&cache->symbolizer, stack, level, &cache->arena);
		table_put(&cache->stacks, cache->key.data, cache->key.size, cached);
	}
	return cached->symbolized;
}

void stack_cache_end_hit(struct stack_cache *cache)
{
	if (cache->resolved.count)
		table_release(&cache->resolved, free_resolved);
}

void stack_cache_clear(struct stack_cache *cache)
{
	table_release(&cache->stacks, NULL);
	arena_release(&cache->arena);
	memset(cache->recent, 0, sizeof(cache->recent));
}

void stack_cache_release(struct stack_cache *cache)
{
	table_release(&cache->resolved, free_resolved);
	buffer_release(&cache->key);
	stack_cache_clear(cache);
}
