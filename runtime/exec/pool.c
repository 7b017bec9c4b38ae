// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Blocks come in size classes, from the lane's cache or else from a slab of that class. A larger
 * one is a run of slabs. Slabs come from a reserve, which the host keeps filled.
 */
#include "runtime/exec/pool.h"

#include "runtime/exec/run.h"
#include "runtime/exec/spin.h"

#define GRAIN 16
#define EXACT_CLASSES 6
#define CACHE_DEPTH 16
#define CACHE_BATCH 8

#define BASE_RESERVE (512U << 10)
#define RESERVE_PER_LANE (64U << 10)
#define CHUNK_OVERHEAD 256
#define ATOMIC_CHUNK_SIZE (4 * TC_SLAB_SIZE)
#define ATOMIC_CHUNKS_AT_ONCE 32
#define MAX_REPORT_SLABS 128

#define REAPS_PER_ALLOCATION 8
#define FREES_PER_STEP 64

#define LOCKED_COST 200
#define RUN_COST 2000

/* The larger ones divide a slab with little left over. */
static const u16 class_sizes[TC_POOL_CLASSES] = {
	16,  32,  48,  64,  80,	  96,	128,  160,  192,  256,
	384, 544, 672, 896, 1152, 1344, 1632, 2032, 2720, 4080,
};

static_assert(sizeof(struct tc_slab) % GRAIN == 0, "blocks are aligned");

/* TC_POOL_CLASSES for a run of slabs. */
static u32 class_of(u32 size)
{
	u32 class = EXACT_CLASSES;

	if (size <= EXACT_CLASSES * GRAIN)
		return size ? (size - 1) / GRAIN : 0;
	while (class < TC_POOL_CLASSES && class_sizes[class] < size)
		class ++;
	return class;
}

static u64 free_bytes(const struct tc_pool *pool)
{
	return READ_ONCE(pool->slabs.free_count) * TC_SLAB_SIZE;
}

/* Events leave these to reports, which may need memory before they get to delete anything. */
static u64 report_slabs(const struct tc_pool *pool)
{
	return min_t(u64, READ_ONCE(pool->slabs.count) / 16, MAX_REPORT_SLABS);
}

/* The trace's other needs must fit its limit too. */
static u64 most_spare_bytes(const struct tc_pool *pool)
{
	const struct tc_quota *quota = &pool->slabs.quota;

	return min_t(u64, quota->limit, READ_ONCE(quota->parent->limit)) / 4;
}

static u64 reserve_bytes(const struct tc_pool *pool)
{
	u64 least = BASE_RESERVE + (u64)RESERVE_PER_LANE * tc_present_lanes(pool->program);

	if (!READ_ONCE(pool->is_used))
		return 0;
	return min_t(u64, least + READ_ONCE(pool->used) / 8, most_spare_bytes(pool)) +
	       report_slabs(pool) * TC_SLAB_SIZE;
}

/* The size of the next chunk, which the limits may cut; 0 if there can be none. */
static u32 next_chunk_size(const struct tc_pool *pool)
{
	u64 room = tc_quota_room(&pool->slabs.quota), page = TC_SLAB_SIZE / 2;

	if (room < TC_MIN_CHUNK_SIZE + CHUNK_OVERHEAD)
		return 0;
	room -= CHUNK_OVERHEAD;
	if (!READ_ONCE(pool->lacks_run))
		room = min_t(u64, room, max_t(u64, most_spare_bytes(pool), TC_CHUNK_SIZE / 2));
	return min_t(u64, room / page * page, TC_CHUNK_SIZE);
}

static bool is_low(const struct tc_pool *pool)
{
	return (READ_ONCE(pool->lacks_run) || free_bytes(pool) < reserve_bytes(pool) * 3 / 4) &&
	       next_chunk_size(pool);
}

static bool has_surplus(const struct tc_pool *pool)
{
	return READ_ONCE(pool->slabs.empty) &&
	       free_bytes(pool) > 2 * reserve_bytes(pool) + TC_CHUNK_SIZE;
}

static bool grow(struct tc_pool *pool)
{
	u32 size = next_chunk_size(pool);

	WRITE_ONCE(pool->lacks_run, false);
	return size && !tc_slabs_grow(&pool->slabs, size, true);
}

void tc_pool_refill(struct tc_pool *pool)
{
	might_sleep();
	tc_slabs_free_surplus(&pool->slabs);
	while (is_low(pool) && grow(pool))
		tc_yield();
}

bool tc_pool_is_running_out(const struct tc_pool *pool)
{
	return free_bytes(pool) < reserve_bytes(pool) * 2 / 3;
}

bool tc_pool_refill_atomically(struct tc_pool *pool)
{
	for (u32 i = 0; i < ATOMIC_CHUNKS_AT_ONCE && tc_pool_is_running_out(pool); i++)
		if (tc_slabs_grow(&pool->slabs, ATOMIC_CHUNK_SIZE, false))
			return false;
	return true;
}

void tc_pool_init(struct tc_pool *pool, struct tc_program *program, bool is_used,
		  bool (*reclaim)(struct tc_context *context))
{
	pool->reclaim = reclaim;
	pool->program = program;
	pool->is_used = is_used;
	pool->slabs.quota =
		(struct tc_quota){ .limit = program->limits.memory_max, .parent = program->quota };
}

void tc_pool_release(struct tc_pool *pool)
{
	tc_slabs_destroy(&pool->slabs);
}

static struct tc_slab *take_slabs(struct tc_context *context, u32 count)
{
	struct tc_pool *pool = context->pool;
	bool is_event = context->lane < tc_report_lane(context->program);

	if (is_event && READ_ONCE(pool->slabs.free_count) < count + report_slabs(pool))
		return NULL;
	return tc_slabs_take(&pool->slabs, count);
}

static bool is_full(const struct tc_slab *slab)
{
	return !slab->first_free && slab->uncut + class_sizes[slab->class] > TC_SLAB_SIZE;
}

/* The class has a partial slab. */
static struct tc_block *take_block(struct tc_pool *pool, u32 class)
{
	struct tc_slab *slab = container_of(pool->partial[class], struct tc_slab, node);
	struct tc_block *block = (void *)((char *)slab + (slab->first_free ?: slab->uncut));

	lockdep_assert(tc_spin_is_locked(&pool->lock));
	tc_unpoison(block, sizeof(*block));
	if (slab->first_free)
		slab->first_free = *(u16 *)block;
	else
		slab->uncut += class_sizes[class];
	slab->used++;
	WRITE_ONCE(pool->used, pool->used + class_sizes[class]);
	if (is_full(slab))
		tc_list_remove(&slab->node);
	return block;
}

static void cache_block(struct tc_pool_cache *cache, u32 class, struct tc_block *block)
{
	block->next = cache->blocks[class];
	cache->blocks[class] = block;
	cache->counts[class]++;
}

static struct tc_block *uncache_block(struct tc_pool_cache *cache, u32 class)
{
	struct tc_block *block = cache->blocks[class];

	cache->blocks[class] = block->next;
	cache->counts[class]--;
	return block;
}

/* Also fills the lane's cache. */
static void *take_of_class(struct tc_context *context, u32 class)
{
	struct tc_pool_cache *cache = &tc_lane_of(context)->cache;
	struct tc_pool *pool = context->pool;
	void *memory;

	lockdep_assert(tc_spin_is_locked(&pool->lock));
	if (!pool->partial[class]) {
		struct tc_slab *slab = take_slabs(context, 1);

		if (!slab)
			return NULL;
		*slab = (struct tc_slab){ slab->chunk, .uncut = sizeof(*slab), .class = class };
		tc_list_add(&pool->partial[class], &slab->node);
	}
	memory = take_block(pool, class);
	while (class < TC_POOL_CACHED_CLASSES && pool->partial[class] &&
	       cache->counts[class] < CACHE_BATCH)
		cache_block(cache, class, take_block(pool, class));
	return memory;
}

static void *take_run(struct tc_context *context, u32 size)
{
	u32 count = (sizeof(struct tc_slab) + size + TC_SLAB_SIZE - 1) / TC_SLAB_SIZE;
	struct tc_slab *slab = take_slabs(context, count);
	struct tc_pool *pool = context->pool;

	lockdep_assert(tc_spin_is_locked(&pool->lock));
	tc_charge(tc_lane_of(context), RUN_COST);
	if (!slab) {
		WRITE_ONCE(pool->lacks_run, true);
		return NULL;
	}
	slab->class = TC_POOL_CLASSES;
	slab->used = count;
	WRITE_ONCE(pool->used, pool->used + (u64)count * TC_SLAB_SIZE);
	return slab + 1;
}

static void give_back(struct tc_pool *pool, struct tc_block *block)
{
	struct tc_slab *slab = tc_slab_of(block);

	lockdep_assert(tc_spin_is_locked(&pool->lock));
	if (slab->class == TC_POOL_CLASSES) {
		WRITE_ONCE(pool->used, pool->used - (u64)slab->used * TC_SLAB_SIZE);
		tc_slabs_give(&pool->slabs, slab, slab->used);
		return;
	}
	if (is_full(slab))
		tc_list_add(&pool->partial[slab->class], &slab->node);
	*(u16 *)block = slab->first_free;
	slab->first_free = (char *)block - (char *)slab;
	WRITE_ONCE(pool->used, pool->used - class_sizes[slab->class]);
	if (--slab->used)
		return;
	tc_list_remove(&slab->node);
	tc_slabs_give(&pool->slabs, slab, 1);
}

/* Returns 0, -EBUSY if the lock timed out, or -ENOMEM. */
static int take(struct tc_context *context, u32 size, void **ret)
{
	struct tc_pool_cache *cache = &tc_lane_of(context)->cache;
	struct tc_pool *pool = context->pool;
	u32 class = class_of(size);

	if (class < TC_POOL_CACHED_CLASSES && cache->counts[class]) {
		*ret = uncache_block(cache, class);
		return 0;
	}
	tc_charge(tc_lane_of(context), LOCKED_COST);
	if (!tc_spin_lock(context, &pool->lock))
		return -EBUSY;
	*ret = class < TC_POOL_CLASSES ? take_of_class(context, class) : take_run(context, size);
	tc_spin_unlock(&pool->lock);
	return *ret ? 0 : -ENOMEM;
}

static bool grow_now(struct tc_context *context)
{
	bool has_grown;

	lockdep_assert(context->may_sleep);
	tc_host_preempt_enable(context);
	has_grown = grow(context->pool);
	tc_host_preempt_disable(context);
	return has_grown;
}

/* Tells the limits apart: the trace's own, that of all traces, and none yet. */
static int explain(struct tc_pool *pool)
{
	const struct tc_quota *own = &pool->slabs.quota, *all = own->parent->parent;

	if (tc_has_garbage(pool->program) || next_chunk_size(pool))
		return -EAGAIN;
	WRITE_ONCE(pool->used_when_full, READ_ONCE(pool->used) | 1);
	return all && tc_quota_room(all) == tc_quota_room(own) ? -ENOSPC : -EDQUOT;
}

static noinline void *alloc_slowly(struct tc_context *context, u32 size)
{
	struct tc_pool *pool = context->pool;
	void *memory = NULL;
	u32 reaps = 0;
	int err;

	if (!READ_ONCE(pool->is_used))
		WRITE_ONCE(pool->is_used, true);
	while ((err = take(context, size, &memory)) == -ENOMEM) {
		if (context->may_sleep && pool->reclaim(context))
			tc_pause(context);
		else if (context->may_sleep ?
				 !grow_now(context) :
				 reaps++ == REAPS_PER_ALLOCATION || !pool->reclaim(context))
			break;
	}
	if (err)
		tc_lane_of(context)->cache.refusal = err == -ENOMEM ? explain(pool) : err;
	if (!context->is_control && is_low(pool))
		tc_host_maintain_pool(context);
	return memory;
}

/* A report that cannot wait for memory here can in its thread. */
static bool can_try_again(const struct tc_lane *lane)
{
	return lane->can_suspend &&
	       (lane->cache.refusal == -EBUSY || lane->cache.refusal == -EAGAIN);
}

void *tc_pool_alloc(struct tc_context *context, u32 size)
{
	struct tc_lane *lane = tc_lane_of(context);
	u32 class = class_of(size);
	void *memory = NULL;

	if (class < TC_POOL_CACHED_CLASSES && lane->cache.counts[class])
		memory = uncache_block(&lane->cache, class);
	else if (size <= TC_POOL_MAX_ALLOC)
		memory = alloc_slowly(context, size);
	else
		lane->cache.refusal = -EDQUOT;

	if (likely(memory))
		tc_unpoison(memory, size);
	else if (lane->cache.refusal != -EBUSY && !can_try_again(lane))
		tc_atomic_add(&context->pool->failures, 1);
	return memory;
}

/* The list is only ever taken whole, so a block cannot leave and come back under the cmpxchg. */
static void orphan(struct tc_pool *pool, struct tc_block *block)
{
	struct tc_block *first;

	do
		block->next = first = READ_ONCE(pool->orphans);
	while (cmpxchg(&pool->orphans, first, block) != first);
}

/* With half of the lane's cache, if it has one for the class. */
static noinline void free_slowly(struct tc_context *context, struct tc_block *block, u32 class)
{
	struct tc_pool_cache *cache = &tc_lane_of(context)->cache;
	struct tc_pool *pool = context->pool;

	tc_charge(tc_lane_of(context), LOCKED_COST);
	if (!tc_spin_lock(context, &pool->lock)) {
		orphan(pool, block);
		tc_host_maintain_pool(context);
		return;
	}
	give_back(pool, block);
	while (class < TC_POOL_CACHED_CLASSES && cache->counts[class] > CACHE_DEPTH - CACHE_BATCH)
		give_back(pool, uncache_block(cache, class));
	tc_spin_unlock(&pool->lock);
	if (has_surplus(pool))
		tc_host_maintain_pool(context);
}

void tc_pool_free(struct tc_context *context, void *memory, u32 size)
{
	struct tc_pool_cache *cache = &tc_lane_of(context)->cache;
	struct tc_block *block = memory;
	u32 class = class_of(size);

	if (!block)
		return;
	tc_poison(block, ALIGN(size, GRAIN));
	tc_unpoison(block, sizeof(*block));
	if (class < TC_POOL_CACHED_CLASSES && cache->counts[class] < CACHE_DEPTH)
		cache_block(cache, class, block);
	else
		free_slowly(context, block, class);
}

bool tc_pool_collect(struct tc_context *context)
{
	struct tc_pool *pool = context->pool;
	u32 frees = 0;

	if (tc_has_garbage(context->program)) {
		pool->reclaim(context);
		return true;
	}
	if (!tc_spin_lock(context, &pool->lock))
		return true;
	if (!pool->adopted)
		pool->adopted = xchg(&pool->orphans, NULL);
	for (; pool->adopted && frees < FREES_PER_STEP; frees++) {
		struct tc_block *block = pool->adopted;

		pool->adopted = block->next;
		give_back(pool, block);
	}
	while (frees < FREES_PER_STEP && has_surplus(pool) && tc_slabs_retire(&pool->slabs))
		frees++;
	tc_spin_unlock(&pool->lock);
	return frees;
}

void tc_raise_no_memory(struct tc_context *context)
{
	struct tc_lane *lane = tc_lane_of(context);
	const struct tc_quota *quota = &context->pool->slabs.quota;

	if (can_try_again(lane)) {
		tc_fail(lane, TC_FAILURE_SUSPEND);
	} else if (lane->cache.refusal == -EBUSY) {
		tc_fail(lane, TC_FAILURE_TIMEOUT);
	} else if (lane->cache.refusal == -EDQUOT) {
		tc_raise(context,
			 "out of memory: the trace's limit (MemoryMax) leaves %llu bytes for data",
			 READ_ONCE(quota->used));
	} else {
		tc_raise(context, "out of memory: %s",
			 lane->cache.refusal == -ENOSPC ?
				 "all traces together have reached the module's memory_max" :
				 "the script took it faster than it could be added");
		lane->is_starved = true;
	}
}

void *tc_pool_take(struct tc_context *context, u32 size)
{
	void *memory = tc_pool_alloc(context, size);

	if (unlikely(!memory)) {
		tc_raise_no_memory(context);
		return NULL;
	}
	tc_charge(tc_lane_of(context), size / 4);
	return memset(memory, 0, size);
}

u64 tc_pool_size(const struct tc_pool *pool)
{
	return READ_ONCE(pool->slabs.quota.used);
}

u64 tc_pool_failures(const struct tc_pool *pool)
{
	return READ_ONCE(pool->failures);
}

bool tc_pool_is_full(const struct tc_pool *pool)
{
	u64 then = READ_ONCE(pool->used_when_full);

	return then && !next_chunk_size(pool) && READ_ONCE(pool->used) + 1 >= then - then / 16;
}
