/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stack's frames as JSON, for dumps and for the journal. docs/results.md lists the members. */
#pragma once

#include "base/buffer.h"
#include "lib/symbolizer/symbolizer.h"

/* Appends an array with an object for each frame, on one line. What is unknown is left out. */
void stack_json_add_frames(struct buffer *to, const struct symbolized_stack *stack);
