/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A journal entry in the making: a datagram of journald's native protocol. */
#pragma once

#include "base/buffer.h"

/* field is "NAME=" and the value, which must be of our own making and have no newline. */
PRINTF_LIKE(2, 3) void journal_entry_add(struct buffer *entry, const char *field, ...);
/*
 * For text of any origin: what is not printable is escaped, but for the characters in keep. A text
 * that journalctl would leave out of its JSON is added in pieces too, as NAME_1, NAME_2 and so on.
 */
void journal_entry_add_text(struct buffer *entry, const char *name, const char *text, size_t size,
			    const char *keep);
