/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How values get from expressions into cells, for the passes that follow stacks. */
#pragma once

#include "translator/script/ir/program.h"

/* The cell that the node's value comes from; or NULL. */
static inline struct type_cell *flow_source(struct node *node)
{
	if (node->kind == NODE_ASSIGN)
		node = node->children[0];
	if (node->kind == NODE_VARIABLE)
		return &node->variable->value;
	return node->kind == NODE_INVOKE && node->routine->returns_value ? &node->routine->result :
									   NULL;
}

/* How many of its last children give the node its value. */
static inline u32 flow_passes_on(const struct node *node)
{
	if (node->kind == NODE_TERNARY || node->kind == NODE_FALLBACK)
		return 2;
	return node->kind == NODE_LET || node->kind == NODE_SEQUENCE;
}

/* The cell that this child's value is stored in or looked up by; or NULL. */
static inline struct type_cell *flow_destination(struct routine *routine, const struct node *node,
						 u32 child)
{
	switch (node->kind) {
	case NODE_VARIABLE:
	case NODE_HAS:
		return &node->variable->keys[child];
	case NODE_INVOKE:
		return &node->routine->parameters.items[child]->value;
	case NODE_ASSIGN:
		return child ? &node->children[0]->variable->value : NULL;
	case NODE_RETURN:
		return &routine->result;
	default:
		return NULL;
	}
}
