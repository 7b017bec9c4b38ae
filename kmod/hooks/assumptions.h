/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the module assumes of kernel functions and structures that it reaches without the compiler's
 * help: by name, through registers, or with a layout of its own. compat/assumption_table.h lists
 * it, and the daemon compares that with the running kernel's types.
 */
#pragma once

#include "kmod/base/reason.h"

/*
 * May sleep. Call it before relying on a function or tracepoint. It refuses, and names the feature,
 * unless the table has that subject and all that it says of it holds.
 */
int assumptions_check(const char *subject, struct reason *why);

/* May sleep. Takes the text of TC_CMD_ASSUMPTIONS_SET. */
int assumptions_set_verdicts(const char *text, size_t size, struct reason *why);
