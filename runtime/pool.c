// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Blocks come in size classes. They are taken from the lane's cache, else from the shared free
 * lists, else cut from the reserve of chunks that tc_pool_refill() keeps.
 *
 * Anyone may push onto the shared lists, but only the holder of the lock pops, so a block cannot
 * leave and come back under a cmpxchg. Refilling takes no lock, as a handler may interrupt it.
 */
#include "runtime/pool.h"

#include "runtime/spin.h"

#define MIN_RESERVE (1U << 20)
#define CHUNK_SIZE (2 * TC_POOL_MAX_ALLOC)
#define MIN_CHUNK_SIZE 4096
#define GRAIN 16
#define CLASSES 26 /* 16, 32, 48, 64, 96, 128, 192... TC_POOL_MAX_ALLOC */
#define CACHED_CLASSES 10
#define CACHE_DEPTH 16

struct block {
	struct block *next;
};

struct chunk {
	struct block fresh; /* in pool->fresh, until it is begun */
	struct block all;
	size_t size;
	char data[] __attribute__((aligned(GRAIN)));
};

struct lane_cache {
	struct block *blocks[CACHED_CLASSES];
	u8 counts[CACHED_CLASSES];
	u8 padding[64];
};

struct tc_pool {
	u64 memory_max;
	u64 size, reserve, failures; /* changed by add() */
	struct block *chunks, *fresh;
	struct block *free[CLASSES];

	u32 lock;
	char *uncut; /* the rest of the chunk that is being cut */
	size_t uncut_size;

	struct lane_cache caches[];
};

static u32 class_of(u32 size)
{
	u32 top;

	if (size <= 4 * GRAIN)
		return size ? (size - 1) / GRAIN : 0;
	top = 31 - __builtin_clz(size - 1);
	return 2 * (top - 4) + ((size - 1) >> (top - 1) & 1);
}

static u32 class_size(u32 class)
{
	return class < 4 ? (class + 1) * GRAIN : (3 + class % 2) << (class / 2 + 3);
}

static u64 add(u64 *counter, s64 amount)
{
	u64 old;

	do
		old = READ_ONCE(*counter);
	while (cmpxchg(counter, old, old + amount) != old);
	return old + amount;
}

static void push(struct block **list, struct block *block)
{
	struct block *first;

	do
		block->next = first = READ_ONCE(*list);
	while (cmpxchg(list, first, block) != first);
}

static struct block *pop(struct block **list)
{
	struct block *first;

	do
		first = smp_load_acquire(list);
	while (first && cmpxchg(list, first, first->next) != first);
	return first;
}

static bool is_low(const struct tc_pool *pool)
{
	u64 size = READ_ONCE(pool->size), reserve = READ_ONCE(pool->reserve);

	return size + MIN_CHUNK_SIZE <= pool->memory_max &&
	       (reserve < MIN_RESERVE || 3 * reserve < size);
}

static bool add_chunk(struct tc_pool *pool)
{
	u64 old = READ_ONCE(pool->size);
	u64 size = min_t(u64, CHUNK_SIZE, pool->memory_max - old) / MIN_CHUNK_SIZE * MIN_CHUNK_SIZE;
	struct chunk *chunk;

	/* The control lane may be refilling too. */
	if (!size || cmpxchg(&pool->size, old, old + size) != old)
		return size;
	chunk = tc_alloc(size);
	if (!chunk) {
		add(&pool->size, -size);
		return false;
	}
	chunk->size = size;
	tc_poison(chunk->data, size - sizeof(*chunk));
	add(&pool->reserve, size);
	push(&pool->chunks, &chunk->all);
	push(&pool->fresh, &chunk->fresh);
	return true;
}

void tc_pool_refill(struct tc_pool *pool)
{
	while (is_low(pool) && add_chunk(pool))
		tc_yield();
}

struct tc_pool *tc_pool_new(u64 memory_max, u32 lanes, bool eager)
{
	struct tc_pool *pool = tc_alloc(sizeof(*pool) + lanes * sizeof(pool->caches[0]));

	if (!pool)
		return NULL;
	pool->memory_max = memory_max;
	if (eager)
		tc_pool_refill(pool);
	return pool;
}

void tc_pool_destroy(struct tc_pool *pool)
{
	struct block *block;

	if (!pool)
		return;
	while ((block = pop(&pool->chunks))) {
		tc_free(container_of(block, struct chunk, all));
		tc_yield();
	}
	tc_free(pool);
}

/* Puts what is left of the memory being cut on the free lists, and begins on other memory. */
static void begin_cutting(struct tc_pool *pool, void *memory, size_t size)
{
	for (int class = CLASSES - 1; class >= 0; class --) {
		while (pool->uncut_size >= class_size(class)) {
			tc_unpoison(pool->uncut, sizeof(struct block));
			push(&pool->free[class], (struct block *)pool->uncut);
			pool->uncut += class_size(class);
			pool->uncut_size -= class_size(class);
		}
	}
	pool->uncut = memory;
	pool->uncut_size = size;
}

/* Finds more to cut: a fresh chunk or, as a last resort, a larger free block. */
static bool find_more(struct tc_pool *pool, u32 class)
{
	struct block *block = pop(&pool->fresh);

	if (block) {
		struct chunk *chunk = container_of(block, struct chunk, fresh);

		add(&pool->reserve, -chunk->size);
		begin_cutting(pool, chunk->data, chunk->size - sizeof(*chunk));
		return true;
	}
	for (; class < CLASSES; class ++) {
		block = pop(&pool->free[class]);
		if (block) {
			begin_cutting(pool, block, class_size(class));
			return true;
		}
	}
	return false;
}

static void *take_shared(struct tc_pool *pool, u32 class, bool *ret_ran_low)
{
	u32 size = class_size(class);
	void *memory;

	if (!tc_spin_lock(&pool->lock))
		return NULL;
	memory = pop(&pool->free[class]);
	while (!memory) {
		if (pool->uncut_size >= size) {
			memory = pool->uncut;
			pool->uncut += size;
			pool->uncut_size -= size;
			break;
		}
		*ret_ran_low = true;
		if (!find_more(pool, class))
			break;
	}
	tc_spin_unlock(&pool->lock);
	return memory;
}

static noinline void *alloc_slowly(struct tc_context *context, u32 class)
{
	struct tc_pool *pool = context->pool;
	bool ran_low = false;
	void *memory = take_shared(pool, class, &ran_low);

	if (ran_low && is_low(pool)) {
		if (!context->may_sleep) {
			tc_host_pool_low(context);
			return memory;
		}
		tc_pool_refill(pool);
		if (!memory)
			memory = take_shared(pool, class, &ran_low);
	}
	return memory;
}

void *tc_pool_alloc(struct tc_context *context, u32 size)
{
	struct lane_cache *cache = &context->pool->caches[context->lane];
	u32 class = class_of(size);
	struct block *block = NULL;

	if (class < CACHED_CLASSES && cache->counts[class]) {
		block = cache->blocks[class];
		cache->blocks[class] = block->next;
		cache->counts[class]--;
	} else if (class < CLASSES) {
		block = alloc_slowly(context, class);
	}
	if (likely(block))
		tc_unpoison(block, size);
	else
		add(&context->pool->failures, 1);
	return block;
}

void tc_pool_free(struct tc_context *context, void *memory, u32 size)
{
	struct lane_cache *cache = &context->pool->caches[context->lane];
	struct block *block = memory;
	u32 class = class_of(size);

	if (!block)
		return;
	tc_poison(block, class_size(class));
	tc_unpoison(block, sizeof(*block));
	if (class < CACHED_CLASSES && cache->counts[class] < CACHE_DEPTH) {
		block->next = cache->blocks[class];
		cache->blocks[class] = block;
		cache->counts[class]++;
	} else {
		push(&context->pool->free[class], block);
	}
}

void tc_raise_no_memory(struct tc_context *context)
{
	const struct tc_pool *pool = context->pool;

	if (is_low(pool))
		tc_raise(context,
			 "out of memory: the script took it faster than it could be added");
	else
		tc_raise(context,
			 "out of memory: the trace's limit (MemoryMax) leaves %llu bytes for data",
			 pool->memory_max);
}

void *tc_pool_take(struct tc_context *context, u32 size)
{
	void *memory = tc_pool_alloc(context, size);

	if (unlikely(!memory)) {
		tc_raise_no_memory(context);
		return NULL;
	}
	return memset(memory, 0, size);
}

u64 tc_pool_size(const struct tc_pool *pool)
{
	return READ_ONCE(pool->size);
}

u64 tc_pool_failures(const struct tc_pool *pool)
{
	return READ_ONCE(pool->failures);
}
