/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Searching a red-black tree, by the newest names. */
#pragma once

#include <linux/rbtree.h>

#include "kmod/compat/features.h"

#if !HAVE_RB_FIND_ADD
static __always_inline struct rb_node *rb_find(const void *key, const struct rb_root *tree,
					       int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *at = tree->rb_node;
	int order;

	while (at && (order = compare(key, at)))
		at = order < 0 ? at->rb_left : at->rb_right;
	return at;
}

static __always_inline void rb_add(struct rb_node *node, struct rb_root *tree,
				   bool (*is_less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place = &tree->rb_node, *above = NULL;

	for (; *place; place = is_less(node, above) ? &above->rb_left : &above->rb_right)
		above = *place;
	rb_link_node(node, above, place);
	rb_insert_color(node, tree);
}

/* Returns the node that equals it instead of adding it, if there is one. */
static __always_inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *tree,
						   int (*compare)(struct rb_node *,
								  const struct rb_node *))
{
	struct rb_node **place = &tree->rb_node, *above = NULL;

	for (int order; *place; place = order < 0 ? &above->rb_left : &above->rb_right) {
		above = *place;
		order = compare(node, above);
		if (!order)
			return above;
	}
	rb_link_node(node, above, place);
	rb_insert_color(node, tree);
	return NULL;
}
#endif
