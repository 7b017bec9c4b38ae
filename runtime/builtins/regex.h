/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regular expressions, in time proportional to the subject's length times the steps. */
#pragma once

#include "runtime/exec/state.h"

/* The bytes that lane->matcher needs for a regex of this many steps. */
size_t tc_matcher_size(u32 steps);

/* For lowered code. */
u64 tc_match(struct tc_lane *lane, const struct tc_regex *regex, const char *subject);
