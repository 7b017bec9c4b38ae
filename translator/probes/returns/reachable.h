/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All the code of one file that a call can run in its own frame: its function, the cold parts, and
 * the functions that it jumps to. Instructions are found by following the flow from an entry, never
 * by decoding whatever lies in a range.
 */
#pragma once

#include "translator/probes/code/code.h"
#include "translator/probes/code/extents.h"

/* What is known of each byte. */
enum byte_mark {
	BYTE_STARTS = 1 << 0, /* an instruction */
	BYTE_IS_INSIDE = 1 << 1,
	BYTE_IS_FALLEN_TO = 1 << 2,
	BYTE_IS_JUMPED_TO = 1 << 3,
	BYTE_IS_DATA = 1 << 4,
	BYTE_IS_POINTED_TO = 1 << 5,
};

/* What a register holds, as far as straight code shows. */
struct value {
	enum { VALUE_UNKNOWN, VALUE_ADDRESS, VALUE_LOADED, VALUE_FROM_TABLE, VALUE_SUM } kind;
	u32 address; /* itself, or where it was loaded from */
};

/* A return, a direct jump, or an indirect one that may be a tail call. */
struct branch {
	struct instruction instruction;
	struct value destination; /* of an indirect jump */
};

/* A function, or a part of one. */
struct fragment {
	struct extent extent;
	size_t site_index;	 /* of the probed entry that led to it first */
	struct fragment *parent; /* that came to it first, or NULL */
	bool is_part;		 /* nothing calls it */
	bool is_go;
	const char *obstacle; /* why not all of its exits are known; or NULL */

	VEC(struct branch) branches;
	address_list taken; /* the addresses that it computes */
	address_list
		continuations; /* outside it, where it goes on other than by a jump in branches */

	/* Private to flow.c. */
	bool has_computed_jump;
	bool has_cases; /* code that only a computed jump leads to */
	bool has_inline_table;
	size_t tables_read; /* among those taken */
	u32 most_cases;
	address_list pending;
};

struct flow_graph {
	struct binary *binary;
	struct extents extents;
	VEC(struct fragment *) fragments;

	/* Private to flow.c. */
	u8 *marks;
	u32 size;
	struct table by_start;
	VEC(struct fragment *) unfinished;
	bool is_go;
};

void flow_graph_init(struct flow_graph *graph, struct binary *binary);
void flow_graph_release(struct flow_graph *graph);

/* Adds all that can be reached from an entry. Returns its fragment; NULL if there is no code. */
struct fragment *flow_graph_add(struct flow_graph *graph, u32 entry, size_t site_index);
/* The fragment that has been made for that address, or NULL. */
struct fragment *flow_graph_find(const struct flow_graph *graph, u32 address);

static inline u8 flow_graph_marks(const struct flow_graph *graph, u32 address)
{
	return address < graph->size ? graph->marks[address] : 0;
}

static inline bool fragment_holds(const struct fragment *fragment, u32 address)
{
	return address >= fragment->extent.start && address < fragment->extent.end;
}
