/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Strings for JSON that is written as text, with no tree of objects behind it. */
#pragma once

#include "base/buffer.h"

/* Appends the text in quotes. It may hold any bytes: see buffer_add_printable(). */
void json_add_text(struct buffer *to, const char *text, size_t size);
void json_add_string(struct buffer *to, const char *text);
