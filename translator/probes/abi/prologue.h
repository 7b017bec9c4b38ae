/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows a function's first instructions, to learn where they put what the function was given.
 * Every byte and fetch here is in terms of the registers and the memory at the entry.
 */
#pragma once

#include "translator/probes/values/symbolic_byte.h"

struct prologue;

struct prologue_goal {
	enum {
		GOAL_NONE,    /* every path is followed, up to a limit */
		GOAL_ADDRESS, /* some path to address */
		GOAL_ADDRESS_BEFORE_CALLS,
		GOAL_RETURN,
	} kind;
	struct object_address address;
};

struct prologue *prologue_follow(struct binary *binary, struct object_address entry,
				 struct prologue_goal goal);
void prologue_free(struct prologue *prologue);
DEFINE_CLEANUP(struct prologue *, prologue_free)

bool prologue_has_arrived(const struct prologue *prologue);
/* What a register holds at the goal. The word is NULL if that is not known. */
struct symbolic_byte prologue_register_byte(const struct prologue *prologue, u32 number, u32 byte);
const struct fetch *prologue_register(const struct prologue *prologue, u32 number);
/* Both take a byte in terms of the goal's registers: its address, if it is in memory, and its
 * value.
 */
struct symbolic_byte prologue_address(const struct prologue *prologue, struct symbolic_byte byte);
struct symbolic_byte prologue_contents(const struct prologue *prologue, struct symbolic_byte byte);
/* Whether the path to the goal writes that byte; and to any unknown address. */
bool prologue_has_stored(const struct prologue *prologue, struct symbolic_byte memory);
bool prologue_has_unknown_store(const struct prologue *prologue);
/* What was first written to a byte of memory on any path. False if nothing was. */
bool prologue_first_store(const struct prologue *prologue, struct symbolic_byte memory,
			  struct symbolic_byte *ret);
/* The registers into which any path copies a whole word that came in another, or on the stack. */
u64 prologue_argument_holders(const struct prologue *prologue);
