// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes and frees trees of ranges. Every node that is not on a tree's right edge is half full. */
#include "kmod/base/lane.h"
#include "kmod/maps/ranges.h"

#include <linux/mm.h>
#include <linux/slab.h>

/* A node fits a slab object of 2 KiB, which an atomic allocation can count on. */
#define MAX_ITEMS 50
#define MIN_ITEMS (MAX_ITEMS / 2)
/* All trees together may take this part of the machine's memory, and large ones only half that. */
#define MEMORY_SHARE 64

static atomic_long_t total_bytes;

static size_t node_size(u32 capacity)
{
	return sizeof(struct ranges) + capacity * sizeof(struct code_range);
}

static struct ranges *node_alloc(struct ranges_builder *builder, u32 height)
{
	u32 capacity = height ? MAX_ITEMS : min_t(u32, builder->max_count, MAX_ITEMS);
	long limit = totalram_pages() / MEMORY_SHARE * PAGE_SIZE;
	struct ranges *node = NULL;

	assert_off_lane();
	if (builder->max_count > MAX_ITEMS)
		limit /= 2;
	if (atomic_long_add_return(node_size(capacity), &total_bytes) <= limit)
		node = kmalloc(node_size(capacity), builder->gfp | __GFP_NOWARN);
	if (!node) {
		atomic_long_sub(node_size(capacity), &total_bytes);
		builder->has_failed = true;
		return NULL;
	}
	*node = (struct ranges){ .capacity = capacity, .height = height };
	refcount_set(&node->references, 1);
	return node;
}

static void item_put(const struct code_range *item, u32 height)
{
	if (height)
		ranges_put(item->child);
	else if (item->mapped)
		mapped_object_put(item->mapped);
}

/*
 * A child may have been some tree's root until a moment ago, so it gets a grace period of its own.
 */
static void node_free(struct rcu_head *rcu)
{
	struct ranges *node = container_of(rcu, struct ranges, rcu);

	for (u32 i = 0; i < node->count; i++)
		item_put(&node->items[i], node->height);
	atomic_long_sub(node_size(node->capacity), &total_bytes);
	kfree(node);
}

void ranges_put(struct ranges *ranges)
{
	if (ranges && refcount_dec_and_test(&ranges->references))
		call_rcu(&ranges->rcu, node_free);
}

void ranges_barrier(void)
{
	might_sleep();
	for (u32 level = 0; level < RANGES_MAX_LEVELS; level++)
		rcu_barrier();
}

static void summarize(struct ranges *node)
{
	for (u32 i = 0; i < node->count; i++) {
		const struct code_range *item = &node->items[i];

		node->has_objects |= node->height ? item->child->has_objects : !!item->mapped;
		node->has_untracked |=
			node->height ? item->child->has_untracked : item->kind == RANGE_UNTRACKED;
	}
}

static void push(struct ranges_builder *builder, u32 level, const struct code_range *item);

/* Takes over the reference. The node is not empty. */
static void push_node(struct ranges_builder *builder, struct ranges *node)
{
	const struct code_range item = { .start = node->items[0].start,
					 .end = node->items[node->count - 1].end,
					 .child = node };

	push(builder, node->height + 1, &item);
}

static void close_level(struct ranges_builder *builder, u32 level)
{
	struct ranges *node = builder->open[level];

	builder->open[level] = NULL;
	summarize(node);
	push_node(builder, node);
}

/* Returns the level's open node, with room for an item; or NULL. A full one is split evenly. */
static struct ranges *make_room(struct ranges_builder *builder, u32 level)
{
	struct ranges *full, *node;

	if (builder->has_failed || level == RANGES_MAX_LEVELS)
		return NULL;
	full = builder->open[level];
	if (full && full->count < full->capacity)
		return full;

	node = node_alloc(builder, level);
	if (!node)
		return NULL;
	if (full) {
		node->count = full->count / 2;
		full->count -= node->count;
		memcpy(node->items, full->items + full->count,
		       node->count * sizeof(node->items[0]));
		close_level(builder, level);
	}
	builder->open[level] = node;
	return node;
}

/* Takes over the item's reference. */
static void push(struct ranges_builder *builder, u32 level, const struct code_range *item)
{
	struct ranges *node = make_room(builder, level);

	if (node && node->count < node->capacity) {
		node->items[node->count++] = *item;
	} else {
		builder->has_failed = true;
		item_put(item, level);
	}
}

static bool continues(const struct code_range *last, const struct code_range *range)
{
	return last->end == range->start && last->mapped == range->mapped &&
	       last->kind == range->kind && last->bias == range->bias &&
	       last->generation == range->generation;
}

void ranges_append(struct ranges_builder *builder, const struct code_range *range)
{
	struct ranges *leaf = builder->open[0];

	if (range->start >= range->end)
		return;
	if (leaf && leaf->count && continues(&leaf->items[leaf->count - 1], range)) {
		leaf->items[leaf->count - 1].end = range->end;
		return;
	}
	if (range->mapped)
		mapped_object_get(range->mapped);
	push(builder, 0, range);
}

/*
 * Shares the subtree, unless a node before it is too small to be closed and needs its first items.
 */
static void append_subtree(struct ranges_builder *builder, struct ranges *node)
{
	u32 level;

	for (level = 0; level <= node->height; level++) {
		if (builder->open[level] && builder->open[level]->count < MIN_ITEMS)
			break;
		if (builder->open[level])
			close_level(builder, level);
	}
	if (level > node->height) {
		refcount_inc(&node->references);
		push_node(builder, node);
		return;
	}
	for (u32 i = 0; i < node->count && !builder->has_failed; i++) {
		if (node->height)
			append_subtree(builder, node->items[i].child);
		else
			ranges_append(builder, &node->items[i]);
	}
}

static bool has_level_above(const struct ranges_builder *builder, u32 level)
{
	while (++level < RANGES_MAX_LEVELS)
		if (builder->open[level])
			return true;
	return false;
}

struct ranges *ranges_finish(struct ranges_builder *builder)
{
	struct ranges *root;
	u32 level;

	for (level = 0; has_level_above(builder, level); level++)
		if (builder->open[level])
			close_level(builder, level);
	root = builder->open[level];
	if (builder->has_failed) {
		ranges_put(root);
		return NULL;
	}
	if (!root) {
		builder->max_count = 0;
		return node_alloc(builder, 0);
	}

	summarize(root);
	while (root->height && root->count == 1) {
		struct ranges *child = root->items[0].child;

		refcount_inc(&child->references);
		ranges_put(root);
		root = child;
	}
	return root;
}

/* The leaves on either side of a change are copied, so that they can join what is added. */
static void append_before(struct ranges_builder *builder, const struct ranges *node, u64 address)
{
	for (u32 i = 0; i < node->count && node->items[i].start < address; i++) {
		struct code_range item = node->items[i];

		item.end = min(item.end, address);
		if (!node->height)
			ranges_append(builder, &item);
		else if (i + 1 < node->count && node->items[i + 1].start < address)
			append_subtree(builder, item.child);
		else
			append_before(builder, item.child, address);
	}
}

static void append_after(struct ranges_builder *builder, const struct ranges *node, u64 address)
{
	for (u32 i = 0; i < node->count; i++) {
		struct code_range item = node->items[i];

		if (item.end <= address)
			continue;
		item.start = max(item.start, address);
		if (!node->height)
			ranges_append(builder, &item);
		else if (i && node->items[i - 1].end > address)
			append_subtree(builder, item.child);
		else
			append_after(builder, item.child, address);
	}
}

struct ranges *ranges_replace(const struct ranges *old, u64 start, u64 end,
			      const struct code_range *added, gfp_t gfp)
{
	/* One range may be split, and one added. */
	struct ranges_builder builder = { .gfp = gfp, .max_count = 2 };

	if (old) {
		builder.max_count = old->height ? U32_MAX : old->count + 2;
		append_before(&builder, old, start);
	}
	if (added)
		ranges_append(&builder, added);
	if (old)
		append_after(&builder, old, end);
	return ranges_finish(&builder);
}
