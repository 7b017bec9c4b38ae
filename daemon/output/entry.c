// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/output/entry.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/printable.h"

void entry_add(struct buffer *entry, const char *field, ...)
{
	char text[256];
	va_list args;

	va_start(args, field);
	vsnprintf(text, sizeof(text), field, args);
	va_end(args);
	buffer_add_text(entry, text);
	buffer_add(entry, "\n", 1);
}

/* In the form with a length, no content can end the field. */
void entry_add_text(struct buffer *entry, const char *name, const char *text, size_t size,
		    const char *keep)
{
	uint64_t length;
	size_t start;

	buffer_add_text(entry, name);
	*(char *)buffer_extend(entry, 1 + sizeof(length)) = '\n';
	start = entry->size;
	buffer_add_printable(entry, text, size, keep);
	length = htole64(entry->size - start);
	memcpy(entry->data + start - sizeof(length), &length, sizeof(length));
	buffer_add(entry, "\n", 1);
}
