// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/journal_entry.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/printable.h"

/* Without --all, journalctl's JSON has null for a field of this size, with its name. */
#define JSON_THRESHOLD 4096
#define PIECE_SIZE 4000

void journal_entry_add(struct buffer *entry, const char *field, ...)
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
static void add_field(struct buffer *entry, const char *name, const char *value, size_t size)
{
	uint64_t length = htole64(size);

	buffer_add_text(entry, name);
	buffer_add(entry, "\n", 1);
	buffer_add(entry, &length, sizeof(length));
	buffer_add(entry, value, size);
	buffer_add(entry, "\n", 1);
}

/* The value is UTF-8, and so is each piece. */
static void add_pieces(struct buffer *entry, const char *name, const char *value, size_t size)
{
	for (unsigned int number = 1; size; number++) {
		AUTO(freep) char *numbered = xasprintf("%s_%u", name, number);
		size_t length = size < PIECE_SIZE ? size : PIECE_SIZE;

		while (length < size && (value[length] & 0xc0) == 0x80)
			length--;
		add_field(entry, numbered, value, length);
		value += length;
		size -= length;
	}
}

void journal_entry_add_text(struct buffer *entry, const char *name, const char *text, size_t size,
			    const char *keep)
{
	uint64_t length;
	size_t start;

	add_field(entry, name, "", 0);
	start = entry->size - 1;
	buffer_truncate(entry, start);
	buffer_add_printable(entry, text, size, keep);
	size = entry->size - start;
	length = htole64(size);
	memcpy(entry->data + start - sizeof(length), &length, sizeof(length));
	buffer_add(entry, "\n", 1);

	if (strlen(name) + strlen("=") + size >= JSON_THRESHOLD) {
		AUTO(freep) char *value = xasprintf("%.*s", (int)size, entry->data + start);

		add_pieces(entry, name, value, size);
	}
}
