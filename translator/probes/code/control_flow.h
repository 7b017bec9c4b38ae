/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The control-flow graph of one compiled function, with an instruction in each node. It may guess
 * at an edge. Return probes must not, and also meet assembly, so they use returns/reachable.h.
 */
#pragma once

#include "translator/probes/code/code.h"

#define NO_NODE U32_MAX

typedef VEC(u32) node_list;

struct flow_node {
	struct instruction instruction;
	node_list successors, predecessors;
	bool is_fallen_to; /* from the node before it */
	bool is_reached; /* from the entry; landing pads and the kernel's static branches are not */
};

/* That of one back edge. Several may share a header. */
struct natural_loop {
	u32 header, latch;
	node_list nodes; /* in rising order */
};

struct control_flow {
	struct binary *binary;
	struct arena arena;
	VEC(struct flow_node) nodes; /* by address */
	u32 entry;
	VEC(struct natural_loop) loops;
};

/* Sorts code. False if there is no instruction at entry, or the function is too large. */
bool control_flow_build(struct control_flow *flow, struct binary *binary, struct spans *code,
			struct object_address entry);
void control_flow_release(struct control_flow *flow);

/* The first node at address or after it; the number of nodes if there is none. */
u32 control_flow_node_from(const struct control_flow *flow, u32 address);
/* The one that starts there, or NO_NODE. */
u32 control_flow_node_at(const struct control_flow *flow, u32 address);
/* The node's neighbours in its basic block, or NO_NODE. Calls do not end a block. */
u32 control_flow_before(const struct control_flow *flow, u32 index);
u32 control_flow_after(const struct control_flow *flow, u32 index);
bool loop_holds(const struct natural_loop *loop, u32 node);

/* A forward data-flow problem whose states are sets of bits, which joins unite. */
struct data_flow {
	u8 (*through_node)(void *arg, u32 node, u8 state);
	u8 (*along_edge)(void *arg, u32 from, u32 to, u8 state); /* or NULL */
	void *arg;
	u8 *before, *after; /* one for each node; before holds the initial states */
};

void control_flow_solve(const struct control_flow *flow, const struct data_flow *problem);

static inline bool instruction_decides(const struct instruction *instruction)
{
	return instruction->flow == FLOW_INDIRECT_JUMP ||
	       (instruction->flow == FLOW_JUMP && instruction->condition);
}
