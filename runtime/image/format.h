/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The script's printf: for sprintf in a handler, and for whoever reads PRINT records.
 *
 * A conversion is %[flags][width][.precision][l or ll]letter, with the flags "-+ #0", a width and
 * a precision that may each be "*", and one of the letters "diuoxXpcsbmM%". Where
 * SystemTap's result is not C's, it is SystemTap's: docs/language.md has the list.
 */
#pragma once

#include "runtime/image/image.h"
#include "runtime/sink.h"
#include "runtime/stack/frame.h"

#define TC_MAX_FORMAT_WIDTH 65535 /* a larger width or precision counts as this */
#define TC_MAX_MEMORY_DUMP 1024	  /* bytes, for one %m or %M */

/*
 * Writes the types of the arguments that the format takes, each l or s, and a NUL. Returns their
 * number, or -EINVAL and points why at a static text.
 */
int tc_format_types(const char *format, char types[TC_MAX_OPERANDS + 1], const char **why);

union tc_value {
	s64 number;
	const char *string;
	const struct tc_stack_data *stack_data; /* in a record */
	struct tc_stack *stack;			/* in a handler */
};

/*
 * Like snprintf: stores at most size bytes, the last a NUL, and returns the whole length. The text
 * itself may hold NULs. The values must be what the format takes.
 */
size_t tc_format(char *to, size_t size, const char *format, const union tc_value *values);

/* Whether a format's declared types, which may be NULL, fit what tc_format_types() gave. */
bool tc_format_accepts(const char *types, const char *declared);
/* Whether a valid format has a %m or a %M. */
bool tc_format_reads_memory(const char *format);

struct tc_memory_reader {
	bool (*read_byte)(void *data, u64 address, bool user, u8 *ret);
	void *data;
};

/* Adds no NUL. Returns false if memory was needed and could not be read; memory may be NULL. */
bool tc_format_into(struct tc_sink *sink, const char *format, const union tc_value *values,
		    const struct tc_memory_reader *memory);

/* Writes the byte as in a C string, though a double quote stays as it is. Returns 1, 2 or 4. */
u32 tc_escape_byte(u8 byte, char to[4]);
