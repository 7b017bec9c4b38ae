// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/build_id.h"

#include <elf.h>
#include <stdlib.h>

#include "translator/object/elf/cursor.h"

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
	struct build_id id = {};

	if (size && size <= BUILD_ID_MAX) {
		id.size = size;
		memcpy(id.bytes, bytes, size);
	}
	return id;
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);

	while (cursor_left(&cursor)) {
		u64 name_size = cursor_unsigned(&cursor, 4);
		u64 value_size = cursor_unsigned(&cursor, 4);
		u64 type = cursor_unsigned(&cursor, 4);
		struct cursor name = cursor_take(&cursor, ALIGN(name_size, 4));
		struct cursor value = cursor_take(&cursor, value_size);

		if (!cursor.has_failed && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && !memcmp(name.at, ELF_NOTE_GNU, name_size))
			return build_id_from_bytes(value.at, value_size);
		cursor_take(&cursor, -value_size % 4);
	}
	return (struct build_id){};
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text result = { "none" };

	for (size_t i = 0; i < id->size; i++)
		snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
	return result;
}

struct build_id build_id_parse(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");
	struct build_id id = { 0 };

	if (text[length] || length % 2 || length / 2 > BUILD_ID_MAX)
		return id;
	for (; *text; text += 2)
		id.bytes[id.size++] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	return id;
}
