/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The further entries that compilers give a function: C++ thunks and the variants of constructors
 * and destructors, Rust's shims and Go's wrappers. One that goes on to the function is not probed.
 * One into which the function was inlined is a call of it.
 */
#pragma once

#include "translator/probes/code/code.h"

/* The symbol name of the function that a thunk or a shim stands for, to be freed; else NULL. */
char *wrapped_name(const char *name);
/* Whether the symbol is a wrapper that calls or jumps to another entry of its function. */
bool wrapper_forwards(struct binary *binary, const struct symbol *symbol);
/* Those of a virtual function that has code of its own, in the session's arena. */
symbol_list wrapper_thunks(struct binary *binary, Dwarf_Die *function);
/* Whether an instruction of an inlined destructor calls a variant of the same destructor. */
bool wrapper_calls_variant(struct binary *binary, const struct instruction *instruction,
			   Dwarf_Die *destructor);
