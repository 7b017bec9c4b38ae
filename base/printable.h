/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Foreign text, made fit for a terminal or a log. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/*
 * Appends the text, with "\xNN" for each byte of a control character or of invalid UTF-8. The ASCII
 * characters in keep pass as they are. The result does not change if it is escaped again.
 */
void buffer_add_printable(struct buffer *buffer, const char *text, size_t size, const char *keep);

static inline bool utf8_is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}
