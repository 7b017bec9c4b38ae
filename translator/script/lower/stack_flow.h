/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How values get from expressions into cells, for the passes that follow stacks. */
#pragma once

#include "translator/script/ir/program.h"

/* The cell that the node's value comes from; or NULL. */
static inline struct cell *flow_source(struct node *node)
{
	if (node->kind == NODE_ASSIGN)
		node = node->kids[0];
	if (node->kind == NODE_VARIABLE)
		return &node->variable->value;
	return node->kind == NODE_INVOKE && node->routine->returns_value ? &node->routine->result :
									   NULL;
}

/* How many of its last kids give the node its value. */
static inline u32 flow_passes_on(const struct node *node)
{
	if (node->kind == NODE_TERNARY || node->kind == NODE_FALLBACK)
		return 2;
	return node->kind == NODE_LET || node->kind == NODE_SEQUENCE;
}

/* The cell that this kid's value is stored in or looked up by; or NULL. */
static inline struct cell *flow_destination(struct routine *routine, const struct node *node,
					    u32 kid)
{
	switch (node->kind) {
	case NODE_VARIABLE:
	case NODE_HAS:
		return &node->variable->keys[kid];
	case NODE_INVOKE:
		return &node->routine->parameters.items[kid]->value;
	case NODE_ASSIGN:
		return kid ? &node->kids[0]->variable->value : NULL;
	case NODE_RETURN:
		return &routine->result;
	default:
		return NULL;
	}
}
