/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What --explain-unwind says about a frame. */
#pragma once

#include "base/buffer.h"
#include "lib/symbolizer/symbolizer.h"

/* Appends how the frame was found, and the unwind rule that leads from it to its caller. */
void explain_unwind_frame(struct buffer *to, const struct symbolized_frame *frame);
