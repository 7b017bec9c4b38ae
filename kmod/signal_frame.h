/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Signal frames, for a snapshot that has to follow a handler back without its tables. */
#pragma once

#include "runtime/stack/snapshot.h"

/* The stack pointer that the outermost handler on the current task's signal stack interrupted. */
bool find_interrupted_sp(struct tc_walk *walk, struct tc_stack_span signal_stack, u64 *ret);
