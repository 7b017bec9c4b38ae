/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parameters of a function that DWARF describes. */
#pragma once

#include "translator/probes/abi/linkage.h"
#include "translator/probes/values/symbolic_byte.h"
#include "translator/probes/variables/scope.h"

/* Larger ones are only ever passed in memory, and are taken as a whole. */
#define MAX_FOLLOWED_SIZE 256

struct parameter {
	struct variable variable;
	bool follows_gap; /* before it there may be arguments that DWARF does not show */

	struct symbolic_byte *bytes;
	u32 count;
	bool is_followed; /* the bytes are from what the prologue stores */
};

typedef VEC(struct parameter) parameter_list;

/* Both give each a location or a problem. The first also gives the scope its convention. */
void parameters_locate_at_entry(struct probe_scope *scope, parameter_list *parameters);
void parameters_locate_in_body(struct probe_scope *scope, parameter_list *parameters);

/*
 * For a parameter that is passed by reference, with the pointer on the stack, LLVM may give the
 * pointer's location as the parameter's own. This fixes that, or gives it a problem.
 */
void parameter_fix_reference(struct probe_scope *scope, const struct linkage *linkage,
			     struct variable *variable);

/* parameters_in_prologue.c: single locations, which hold only once the prologue has run. */

/* Sets each one's bytes to where they are now, as far as DWARF and the prologue's code tell. */
void parameters_follow_prologue(struct probe_scope *scope, const struct linkage *linkage,
				parameter_list *parameters);
/* Whether something from location_before_prologue() depends on the prologue. */
bool location_awaits_prologue(const struct binary *binary, const struct location *location);
/* Adds the bytes that DWARF locates only further on, where they are still what has arrived. */
void parameter_add_later_bytes(struct probe_scope *scope, const struct linkage *linkage,
			       struct parameter *parameter);
/*
 * gcc does not track the pointer to a structure that is passed by reference. It names the register
 * that holds it for a while, for the whole function. Gives its number, or else TC_NO_REGISTER.
 */
u32 untracked_pointer_of(struct binary *binary, const struct linkage *linkage, Dwarf_Die *die);
/* Whether the prologue has spilled byte from its register to `memory`, in the caller's frame. */
bool is_spill(const struct binary *binary, const struct linkage *linkage,
	      struct symbolic_byte memory, struct symbolic_byte byte);
/* False if the register of that number cannot bring an argument into such a function. */
bool may_hold_argument(const struct binary *binary, const struct linkage *linkage, u32 number);
