/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's code, with the source position and the inlined copy of each instruction. */
#pragma once

#include "translator/probes/code/control_flow.h"
#include "translator/probes/debuginfo/functions.h"

#define NO_INSTANCE U32_MAX

/* A file's number in its body, a line and a column. Within a file they are ordered. */
typedef u64 source_position;

static inline source_position position_line_start(source_position position)
{
	return position >> 16 << 16;
}

static inline u32 position_line(source_position position)
{
	return (u32)(position >> 16);
}

static inline u32 position_column(source_position position)
{
	return position & 0xffff;
}

/* The rows at one address are in source order, and the last describes the instruction. */
struct body_row {
	source_position position;
	u32 node;
	bool is_statement;
};

/* The function itself, which comes first, or a copy. Its descendants follow it, up to end. */
struct body_instance {
	Dwarf_Die die;
	u32 parent, end;
	source_position start, call; /* of the declaration; of the call. Either may be 0 */
	source_position last;	     /* in its own text, that has code */
	u32 entry_row;		     /* gcc's marker of one entry; or U32_MAX */
	bool continues_call;	     /* see source_continues_call() */
};

struct body_node {
	u32 owner;		  /* the innermost instance */
	u32 first_row, row_count; /* that start at it */
	source_position position;
};

struct function_body {
	struct control_flow flow;
	bool is_usable;
	/* gcc has marked each statement and each inlined call, wherever their instructions went. */
	bool has_markers;
	bool is_copied_into_thunk; /* which has no debug info */
	struct body_node *nodes;
	VEC(struct body_row) rows;
	VEC(struct body_instance) instances;

	/* Private to function_body.c. */
	string_list files;
	struct table by_die;
};

/* Lasts until the binary is asked for another. */
struct function_body *function_body_of(struct binary *binary, Dwarf_Die *function);

u32 body_find_instance(const struct function_body *body, const Dwarf_Die *die);

static inline bool body_is_within(const struct function_body *body, u32 instance, u32 outer)
{
	return instance >= outer && instance < body->instances.items[outer].end;
}

/* The position in an instance's own text that a node stands for; 0 if it lies outside. */
source_position body_position_in(const struct function_body *body, u32 node, u32 instance);

/* Adds the ranges of a DIE that are code. */
void add_code_of_die(struct binary *binary, Dwarf_Die *die, struct spans *to);
