// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/slab.h"

/* Of each list, in the search for a run. */
#define CHUNKS_SEARCHED 64

struct tc_chunk {
	struct tc_list_node node;
	void *memory;
	char *first_slab;
	u64 free; /* a bit for each slab */
	u32 count;
	u32 charged;
};

static_assert(TC_CHUNK_SIZE / TC_SLAB_SIZE < 64, "a chunk's slabs fit its bitmap");

static struct tc_chunk *chunk_of(struct tc_list_node *node)
{
	return container_of(node, struct tc_chunk, node);
}

static u64 low_bits(u32 count)
{
	return (1ULL << count) - 1;
}

/* These lists are only ever taken whole, so a node cannot leave and come back under the cmpxchg. */
static void push(struct tc_list_node **list, struct tc_chunk *chunk)
{
	struct tc_list_node *first;

	do
		chunk->node.next = first = READ_ONCE(*list);
	while (cmpxchg(list, first, &chunk->node) != first);
}

int tc_slabs_grow(struct tc_slabs *slabs, u32 chunk_size, bool may_sleep)
{
	u32 charged = chunk_size + tc_alloc_size(sizeof(struct tc_chunk));
	int err = tc_quota_charge(&slabs->quota, charged);
	struct tc_chunk *chunk;
	char *memory;
	u32 slack;

	if (err)
		return err;
	chunk = may_sleep ? tc_alloc(sizeof(*chunk)) : tc_alloc_atomic(sizeof(*chunk));
	memory = may_sleep ? tc_alloc(chunk_size) : tc_alloc_atomic(chunk_size);
	if (!chunk || !memory) {
		tc_free(chunk);
		tc_free(memory);
		tc_quota_uncharge(&slabs->quota, charged);
		return -ENOMEM;
	}

	slack = -(uintptr_t)memory % TC_SLAB_SIZE;
	*chunk = (struct tc_chunk){ .memory = memory,
				    .first_slab = memory + slack,
				    .count = (chunk_size - slack) / TC_SLAB_SIZE,
				    .charged = charged };
	chunk->free = low_bits(chunk->count);
	tc_poison(memory, chunk_size);
	tc_atomic_add(&slabs->count, chunk->count);
	tc_atomic_add(&slabs->free_count, chunk->count);
	push(&slabs->fresh, chunk);
	return 0;
}

static void free_chunks(struct tc_slabs *slabs, struct tc_list_node **list)
{
	struct tc_list_node *node = xchg(list, NULL);

	while (node) {
		struct tc_chunk *chunk = chunk_of(node);

		node = node->next;
		tc_free(chunk->memory);
		tc_quota_uncharge(&slabs->quota, chunk->charged);
		tc_free(chunk);
		tc_yield();
	}
}

void tc_slabs_free_surplus(struct tc_slabs *slabs)
{
	might_sleep();
	free_chunks(slabs, &slabs->surplus);
}

void tc_slabs_destroy(struct tc_slabs *slabs)
{
	free_chunks(slabs, &slabs->surplus);
	free_chunks(slabs, &slabs->fresh);
	free_chunks(slabs, &slabs->empty);
	free_chunks(slabs, &slabs->partial);
	free_chunks(slabs, &slabs->full);
}

static void adopt_fresh(struct tc_slabs *slabs)
{
	struct tc_list_node *node = READ_ONCE(slabs->fresh) ? xchg(&slabs->fresh, NULL) : NULL;

	while (node) {
		struct tc_list_node *next = node->next;

		tc_list_add(&slabs->empty, node);
		node = next;
	}
}

static void set_free(struct tc_slabs *slabs, struct tc_chunk *chunk, u64 free)
{
	chunk->free = free;
	tc_list_remove(&chunk->node);
	if (free == low_bits(chunk->count))
		tc_list_add(&slabs->empty, &chunk->node);
	else
		tc_list_add(free ? &slabs->partial : &slabs->full, &chunk->node);
}

static struct tc_slab *take_from(struct tc_slabs *slabs, struct tc_list_node *node, u32 count)
{
	for (u32 searched = 0; node && searched < CHUNKS_SEARCHED; node = node->next, searched++) {
		struct tc_chunk *chunk = chunk_of(node);
		u64 starts = chunk->free;
		struct tc_slab *slab;
		u32 first;

		for (u32 i = 1; i < count; i++)
			starts &= starts >> 1;
		if (!starts)
			continue;
		first = __builtin_ctzll(starts);
		set_free(slabs, chunk, chunk->free & ~(low_bits(count) << first));
		tc_atomic_add(&slabs->free_count, -(u64)count);

		slab = (struct tc_slab *)(chunk->first_slab + (size_t)first * TC_SLAB_SIZE);
		tc_unpoison(slab, sizeof(*slab));
		slab->chunk = chunk;
		return slab;
	}
	return NULL;
}

/* Empty chunks are kept for last: for long runs, and to be given back. */
struct tc_slab *tc_slabs_take(struct tc_slabs *slabs, u32 count)
{
	struct tc_slab *slab = take_from(slabs, slabs->partial, count);

	if (slab)
		return slab;
	adopt_fresh(slabs);
	return take_from(slabs, slabs->empty, count);
}

void tc_slabs_give(struct tc_slabs *slabs, struct tc_slab *first, u32 count)
{
	struct tc_chunk *chunk = first->chunk;
	u32 index = ((char *)first - chunk->first_slab) / TC_SLAB_SIZE;

	tc_poison(first, (size_t)count * TC_SLAB_SIZE);
	set_free(slabs, chunk, chunk->free | low_bits(count) << index);
	tc_atomic_add(&slabs->free_count, count);
}

bool tc_slabs_retire(struct tc_slabs *slabs)
{
	struct tc_chunk *chunk;

	adopt_fresh(slabs);
	if (!slabs->empty)
		return false;
	chunk = chunk_of(slabs->empty);
	tc_list_remove(&chunk->node);
	tc_atomic_add(&slabs->count, -(u64)chunk->count);
	tc_atomic_add(&slabs->free_count, -(u64)chunk->count);
	push(&slabs->surplus, chunk);
	return true;
}
