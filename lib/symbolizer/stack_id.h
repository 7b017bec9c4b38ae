/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stack's identity, which is the same on every host that runs the same builds. Users compare it
 * across hosts and versions, so neither result may ever change.
 */
#pragma once

#include "lib/symbolizer/symbolizer.h"

/* TRACE_FRAMES: "BUILD-ID+0xADDRESS" for each frame. It lasts as long as the stack. */
const char *stack_object_addresses(struct symbolized_stack *stack);

/* TRACE_STACK_ID: the FNV-1a hash of that text. */
u64 stack_id(struct symbolized_stack *stack);
