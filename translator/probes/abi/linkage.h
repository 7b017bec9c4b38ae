/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far a function that DWARF describes is called as its declaration says. */
#pragma once

#include "translator/probes/abi/convention.h"

enum compiler { COMPILER_GCC, COMPILER_LLVM, COMPILER_GO };

struct linkage {
	enum compiler compiler; /* any other is trusted as little as LLVM */
	enum convention_kind
		convention; /* gcc does not say when it is another than the machine's */
	bool is_c_family, is_optimised;
	/* The compiler saw all calls, and may have dropped or moved parameters and the result. */
	bool may_be_changed;
};

/* symbol may be NULL. */
struct linkage linkage_of(struct binary *binary, Dwarf_Die *function, const struct symbol *symbol);
bool symbol_is_plain(const struct binary *binary, const struct symbol *symbol);
