/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Identical code folding: a linker or gcc has given several functions one body. */
#pragma once

#include "translator/probes/code/code.h"
#include "translator/probes/debuginfo/functions.h"

#define ICF_FORMAT \
	"its code also serves '%s', and nothing tells their calls apart (identical code folding)"

struct icf_function {
	const char *symbol; /* as it is or would be mangled */
	const char *name;
	Dwarf_Die die;	   /* its addr is NULL if the debug info lacks it */
	bool is_by_linker; /* so its callers' debug info still names it */
};

typedef VEC(struct icf_function) icf_functions;

/* All that share the code at a function's start; none if it is only one. Aliases count as one. */
icf_functions icf_functions_at(struct binary *binary, struct object_address address);
/* gold drops the symbols of the static functions that it folds, and keeps their debug info. */
bool icf_drops_symbols(const struct elf_file *file);
/* NULL, or why an inlined copy or a line would also fire for a function that is not meant. */
const char *icf_obstacle(struct binary *binary, struct instance *instance, const char *pattern,
			 bool is_line);
/* Whether their variables have the same types, and their parameters also the same names. */
bool icf_has_same_variables(Dwarf_Die *a, Dwarf_Die *b);

/* icf_callers.c */

struct icf_callers {
	address_list returns; /* the return addresses of its calls */
	address_list jumps;   /* its tail calls */
};

/*
 * The calls that are meant for one of the functions at address. False unless the debug info says
 * for every use of that address whom it means.
 */
bool icf_callers_of(struct binary *binary, struct object_address address,
		    const struct icf_function *function, struct icf_callers *ret);
