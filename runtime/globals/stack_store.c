// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/stack_store.h"

/* A serial's low bits name its bucket. */
#define MAX_BUCKET_BITS 16
#define MIN_BUCKETS 256
#define BYTES_PER_BUCKET 2048

#define BUCKETS_PER_YIELD 1024

static_assert(TC_SNAPSHOT_MAX_SIZE <= TC_POOL_MAX_ALLOC, "a snapshot is one allocation");

typedef u64 __attribute__((__may_alias__)) any_word;

int tc_stack_store_init(struct tc_stack_store *store, u64 memory_max, u64 seed)
{
	u32 buckets = MIN_BUCKETS;

	might_sleep();
	while (buckets < 1U << MAX_BUCKET_BITS && buckets < memory_max / BYTES_PER_BUCKET)
		buckets *= 2;
	*store = (struct tc_stack_store){
		.buckets = tc_alloc(buckets * sizeof(struct tc_stack *)),
		.bucket_mask = buckets - 1,
		.seed = seed,
	};
	return store->buckets ? 0 : -ENOMEM;
}

void tc_stack_store_release(struct tc_stack_store *store)
{
	tc_free(store->buckets);
}

#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

/* size is a multiple of 16. Both loops take two pairs a turn, after the odd one. */
static __always_inline u64 hash_pairs(u64 hash, const void *data, size_t size)
{
	const any_word *word = data + size % 32, *end = data + size;

	if (size % 32)
		hash = (hash ^ word[-2]) * HASH_FACTOR + word[-1];
	for (; word != end; word += 4) {
		hash = hash << 29 | hash >> 35;
		hash = (hash ^ word[0]) * HASH_FACTOR + word[1];
		hash = (hash ^ word[2]) * HASH_FACTOR + word[3];
	}
	return hash * HASH_FACTOR >> 32 ^ hash;
}

static __always_inline bool pairs_equal(const void *a, const void *b, size_t size)
{
	const any_word *left = a + size, *right = b + size;
	long i = -(long)(size / 32 * 4);

	if (size % 32 && (left[i - 2] != right[i - 2] || left[i - 1] != right[i - 1]))
		return false;
	for (; i; i += 4)
		if (left[i] != right[i] || left[i + 1] != right[i + 1] ||
		    left[i + 2] != right[i + 2] || left[i + 3] != right[i + 3])
			return false;
	return true;
}

static __always_inline u64 hash_keys(u64 hash, const struct tc_frame *frames, u32 depth)
{
	const struct tc_frame *frame = frames + depth % 2, *end = frames + depth;

	if (depth % 2)
		hash = (hash ^ frames[0].key) * HASH_FACTOR;
	for (; frame != end; frame += 2) {
		hash = hash << 29 | hash >> 35;
		hash = (hash ^ frame[0].key) * HASH_FACTOR + frame[1].key;
	}
	return hash * HASH_FACTOR >> 32 ^ hash;
}

static __always_inline u64 hash_of(const struct tc_stack_store *store,
				   const struct tc_walk_result *result, bool is_normalized)
{
	u64 hash = is_normalized ? hash_keys(store->seed, result->frames, result->depth) :
				   hash_pairs(store->seed, result->frames,
					      result->depth * sizeof(struct tc_frame));

	if (unlikely(result->snapshot))
		hash = hash_pairs(hash, result->snapshot, tc_snapshot_size(result->snapshot));
	return hash;
}

static u32 stack_size(u32 depth)
{
	return sizeof(struct tc_stack) + depth * sizeof(struct tc_frame);
}

/* Whether the walk has found this normalized stack at other addresses. If so, the stack is marked.
 */
static noinline bool matches_elsewhere(struct tc_stack *stack, const struct tc_walk_result *result)
{
	/* A snapshot is of one process. */
	if (!(result->flags & TC_STACK_NORMALIZED) || result->snapshot)
		return false;
	for (u32 i = 0; i < result->depth; i++)
		if (stack->data.frames[i].key != result->frames[i].key)
			return false;
	if (!READ_ONCE(stack->data.is_relative))
		WRITE_ONCE(stack->data.is_relative, true);
	return true;
}

static __always_inline bool matches(struct tc_stack *stack, const struct tc_walk_result *result)
{
	const struct tc_snapshot *snapshot;

	if (stack->data.depth != result->depth || stack->data.end != result->end ||
	    stack->data.flags != result->flags)
		return false;
	if (unlikely(!pairs_equal(stack->data.frames, result->frames,
				  result->depth * sizeof(struct tc_frame))))
		return matches_elsewhere(stack, result);
	if (likely(!result->snapshot))
		return true;

	snapshot = READ_ONCE(stack->snapshot);
	return snapshot && snapshot->count == result->snapshot->count &&
	       pairs_equal(snapshot, result->snapshot, tc_snapshot_size(snapshot));
}

static __always_inline struct tc_stack *find(struct tc_stack *stack, u64 hash,
					     const struct tc_walk_result *result)
{
	for (; stack; stack = READ_ONCE(stack->next))
		if (stack->hash == hash && matches(stack, result) && tc_stack_touch(stack))
			return stack;
	return NULL;
}

static struct tc_stack *create(struct tc_context *context, const struct tc_walk_result *result)
{
	struct tc_stack *stack = tc_pool_alloc(context, stack_size(result->depth));

	if (!stack)
		return NULL;
	memset(stack, 0, sizeof(*stack));
	stack->data.depth = result->depth;
	stack->data.end = result->end;
	stack->data.flags = result->flags;
	memcpy(stack->data.frames, result->frames, result->depth * sizeof(struct tc_frame));
	if (!result->snapshot)
		return stack;

	stack->snapshot = tc_pool_alloc(context, tc_snapshot_size(result->snapshot));
	if (!stack->snapshot) {
		tc_stack_free(context, stack);
		return NULL;
	}
	memcpy(stack->snapshot, result->snapshot, tc_snapshot_size(result->snapshot));
	return stack;
}

/* Each failed exchange means that another lane has inserted, so this ends. */
static noinline struct tc_stack *insert(struct tc_stack_store *store, struct tc_context *context,
					const struct tc_walk_result *result, u64 hash, bool *is_new)
{
	u32 bucket = hash & store->bucket_mask;
	struct tc_stack *stack = create(context, result);

	if (!stack)
		return NULL;
	stack->hash = hash;
	stack->data.serial =
		(u64)(u32)atomic_inc_return(&store->last_serial) << MAX_BUCKET_BITS | bucket;

	do {
		struct tc_stack *rival;

		stack->next = smp_load_acquire(&store->buckets[bucket]);
		rival = find(stack->next, hash, result);
		if (rival) {
			tc_stack_free(context, stack);
			return rival;
		}
	} while (cmpxchg(&store->buckets[bucket], stack->next, stack) != stack->next);

	atomic_inc(&store->count);
	*is_new = true;
	return stack;
}

static __always_inline struct tc_stack *bucket_of(const struct tc_stack_store *store, u64 hash)
{
	return smp_load_acquire(&store->buckets[hash & store->bucket_mask]);
}

struct tc_stack *tc_stack_store_intern(struct tc_stack_store *store, struct tc_context *context,
				       const struct tc_walk_result *result, bool *is_new)
{
	u64 hash = hash_of(store, result, unlikely(result->flags & TC_STACK_NORMALIZED));
	struct tc_stack *stack = find(bucket_of(store, hash), hash, result);

	*is_new = false;
	return likely(stack) ? stack : insert(store, context, result, hash, is_new);
}

struct tc_stack *tc_stack_store_find_normalized(const struct tc_stack_store *store,
						const struct tc_walk_result *result)
{
	u64 hash = hash_of(store, result, true);

	return find(bucket_of(store, hash), hash, result);
}

struct tc_stack *tc_stack_store_find_serial(const struct tc_stack_store *store, u64 serial)
{
	struct tc_stack *stack = bucket_of(store, serial);

	while (stack && stack->data.serial != serial)
		stack = READ_ONCE(stack->next);
	return stack;
}

void tc_stack_store_for_each(const struct tc_stack_store *store,
			     void (*visit)(struct tc_stack *stack, void *arg), void *arg)
{
	might_sleep();
	for (u32 i = 0; i <= store->bucket_mask; i++) {
		for (struct tc_stack *stack = smp_load_acquire(&store->buckets[i]); stack;
		     stack = stack->next)
			visit(stack, arg);
		if (i % BUCKETS_PER_YIELD == 0)
			tc_yield();
	}
}

bool tc_stack_age(struct tc_stack *stack)
{
	if (atomic_read(&stack->references))
		return false;
	WRITE_ONCE(stack->state, TC_STACK_IDLE);
	return true;
}

static bool try_to_kill(struct tc_stack *stack)
{
	if (READ_ONCE(stack->state) != TC_STACK_IDLE || atomic_read(&stack->references))
		return false;
	/* Pairs with tc_stack_put(): if its decrement was seen, so is its touch. */
	smp_mb();
	return cmpxchg(&stack->state, TC_STACK_IDLE, TC_STACK_DEAD) == TC_STACK_IDLE;
}

/* Handlers only ever change the head. stack->next stays, for those that are passing through. */
static void unlink_stack(struct tc_stack **head, struct tc_stack *stack)
{
	struct tc_stack *previous = cmpxchg(head, stack, stack->next);

	if (previous == stack)
		return;
	while (previous->next != stack)
		previous = previous->next;
	WRITE_ONCE(previous->next, stack->next);
}

struct tc_stack *tc_stack_store_unlink_idle(struct tc_stack_store *store)
{
	struct tc_stack *dead = NULL;

	might_sleep();
	for (u32 i = 0; i <= store->bucket_mask; i++) {
		for (struct tc_stack *stack = smp_load_acquire(&store->buckets[i]); stack;
		     stack = stack->next) {
			if (!try_to_kill(stack))
				continue;
			unlink_stack(&store->buckets[i], stack);
			atomic_dec(&store->count);
			stack->next_listed = dead;
			dead = stack;
		}
		if (i % BUCKETS_PER_YIELD == 0)
			tc_yield();
	}
	return dead;
}

void tc_stack_free(struct tc_context *context, struct tc_stack *stack)
{
	if (stack->snapshot)
		tc_pool_free(context, stack->snapshot, tc_snapshot_size(stack->snapshot));
	tc_pool_free(context, stack, stack_size(stack->data.depth));
}
