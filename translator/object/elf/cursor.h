/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads foreign little-endian bytes. A read past the end gives zero and leaves the cursor failed
 * and empty, so that one test after a run of reads is enough.
 */
#pragma once

#include "runtime/platform.h"

struct cursor {
	const u8 *at, *end;
	bool has_failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .at = data, .end = (const u8 *)data + size };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->has_failed = true;
}

/* Steps over size bytes, and returns a cursor for them. */
static inline struct cursor cursor_take(struct cursor *cursor, u64 size)
{
	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return *cursor;
	}
	cursor->at += size;
	return cursor_over(cursor->at - size, size);
}

/* size is 1 to 8. */
static inline u64 cursor_unsigned(struct cursor *cursor, unsigned int size)
{
	u64 value = 0;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return 0;
	}
	memcpy(&value, cursor->at, size);
	cursor->at += size;
	return value;
}

static inline s64 sign_extend(u64 value, unsigned int bits)
{
	return bits < 64 ? (s64)(value << (64 - bits)) >> (64 - bits) : (s64)value;
}

static inline s64 cursor_signed(struct cursor *cursor, unsigned int size)
{
	return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline u64 cursor_leb(struct cursor *cursor, bool is_signed)
{
	u64 value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		u64 byte = cursor_unsigned(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed ? (u64)sign_extend(value, shift + 7) : value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline u64 cursor_uleb(struct cursor *cursor)
{
	return cursor_leb(cursor, false);
}

static inline s64 cursor_sleb(struct cursor *cursor)
{
	return (s64)cursor_leb(cursor, true);
}

/* A string that ends with a NUL; "" if there is none. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;

	cursor_take(cursor, strnlen(text, cursor_left(cursor)) + 1);
	return cursor->has_failed ? "" : text;
}
