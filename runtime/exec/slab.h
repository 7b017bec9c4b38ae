/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The memory under the pool: chunks from the host, divided into aligned slabs. A slab that is given
 * back serves any size again, and a chunk that is empty can go back to the host.
 */
#pragma once

#include "runtime/quota.h"

#define TC_SLAB_SIZE 8192
#define TC_CHUNK_SIZE (256U << 10)
#define TC_MIN_CHUNK_SIZE (2 * TC_SLAB_SIZE)

struct tc_list_node {
	struct tc_list_node *next, **link;
};

static inline void tc_list_add(struct tc_list_node **list, struct tc_list_node *node)
{
	node->next = *list;
	node->link = list;
	if (*list)
		(*list)->link = &node->next;
	*list = node;
}

static inline void tc_list_remove(struct tc_list_node *node)
{
	*node->link = node->next;
	if (node->next)
		node->next->link = node->link;
}

/* At the start of a slab, or of a run of them. All but the chunk is the pool's. */
struct tc_slab {
	struct tc_chunk *chunk;
	struct tc_list_node node;
	u16 first_free, uncut; /* offsets; the first is 0 for none */
	u16 used;
	u16 class;
};

struct tc_slabs {
	struct tc_quota quota;		      /* the chunks */
	u64 count, free_count;		      /* with the fresh ones */
	struct tc_list_node *fresh, *surplus; /* of chunks; pushed and taken without the lock */
	struct tc_list_node *empty, *partial, *full;
};

/* Any context, if !may_sleep. Takes no lock. Returns what tc_quota_charge() does, or -ENOMEM. */
int tc_slabs_grow(struct tc_slabs *slabs, u32 chunk_size, bool may_sleep);
/* May sleep. Frees what tc_slabs_retire() has set aside. */
void tc_slabs_free_surplus(struct tc_slabs *slabs);
void tc_slabs_destroy(struct tc_slabs *slabs);

/* The rest need the pool's lock. */

/* A run of adjacent slabs, or NULL. */
struct tc_slab *tc_slabs_take(struct tc_slabs *slabs, u32 count);
void tc_slabs_give(struct tc_slabs *slabs, struct tc_slab *first, u32 count);
/* Sets an empty chunk aside. Returns false if there is none. */
bool tc_slabs_retire(struct tc_slabs *slabs);

static inline struct tc_slab *tc_slab_of(const void *memory)
{
	return (struct tc_slab *)((char *)memory - (uintptr_t)memory % TC_SLAB_SIZE);
}
