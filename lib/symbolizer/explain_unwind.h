/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What --explain-unwind says about a frame. */
#pragma once

#include "base/buffer.h"
#include "lib/symbolizer/object.h"
#include "runtime/stack/frame.h"

/*
 * Appends how the frame was found, and the rule at the object-relative address, which leads to its
 * caller. place is NULL if the frame lies in no known object.
 */
void explain_unwind_frame(struct buffer *to, const struct tc_frame *frame,
			  const struct symbolizer_object *mapped, u32 address);
