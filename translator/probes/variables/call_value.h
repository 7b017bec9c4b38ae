/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Arguments that the compiler does not pass, from what DWARF says about each call. */
#pragma once

#include "translator/probes/variables/scope.h"

/*
 * DW_OP_GNU_parameter_ref at a function's first instruction: what its callers would have passed for
 * that parameter. Returns NULL, or why that is not known of all of them.
 */
const char *call_site_argument(struct probe_scope *entry, Dwarf_Die *parameter, u32 nesting,
			       const struct fetch **ret);
