/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What DWARF says about a call: its callee, and arguments that the compiler does not pass. */
#pragma once

#include "translator/probes/variables/scope.h"

/* The call that returns to end, and the function that makes it. False if it is not described. */
bool call_site_at(struct binary *binary, struct object_address end, struct instance *ret_caller,
		  Dwarf_Die *ret);
/*
 * DW_OP_GNU_parameter_ref at a function's first instruction: what its callers would have passed for
 * that parameter. Returns NULL, or why that is not known of all of them.
 */
const char *call_site_argument(struct probe_scope *entry, Dwarf_Die *parameter, u32 nesting,
			       const struct fetch **ret);
