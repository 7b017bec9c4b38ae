/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The line table: the source position of each object-relative address, and the calls through
 * which its code was inlined.
 *
 *	struct tc_line_table
 *	struct tc_line_row rows[row_count]	ascending; a row holds until the next
 *	struct tc_line lines[line_count]	line 0 is "no information"
 *	char texts[texts_size]			begins and ends with a NUL
 *
 * The frames at an address, innermost first:
 *
 *	for (line = tc_line_find(table, address); line; line = tc_line_caller(table, line))
 *
 * All but the last are inlined, and named by tc_line_function(). The last is the function that
 * the symbol table names. Lookups in a checked table are safe in any context.
 */
#pragma once

#include "runtime/platform.h"

#define TC_LINES_MAGIC 0x314e494c /* "LIN1" */
#define TC_MAX_INLINE_DEPTH 255
#define TC_MAX_FOLDER_LENGTH 1024

struct tc_line_row {
	u32 address;
	u32 line; /* an index in lines */
};

struct tc_line {
	u32 file;     /* an offset in texts; the compiler's folder may come before it */
	u32 function; /* an offset in texts; "" unless inlined */
	u32 caller;   /* the index of the call that was inlined, or 0 */
	u32 number : 24;
	u32 depth : 8; /* how many callers follow */
};

struct tc_line_table {
	u32 magic;
	u32 row_count, line_count, texts_size;
	struct tc_line_row rows[];
};

static_assert(sizeof(struct tc_line) == 16 && sizeof(struct tc_line_table) == 16, "fixed format");

/* Returns NULL if lookups in these size bytes are safe, and else what is wrong. */
const char *tc_line_table_check(const void *data, size_t size);

/* The innermost source position of address, or NULL. table may be NULL. */
const struct tc_line *tc_line_find(const struct tc_line_table *table, u32 address);

static inline const struct tc_line *tc_lines(const struct tc_line_table *table)
{
	return (const struct tc_line *)(table->rows + table->row_count);
}

static inline const char *tc_line_texts(const struct tc_line_table *table)
{
	return (const char *)(tc_lines(table) + table->line_count);
}

static inline const struct tc_line *tc_line_caller(const struct tc_line_table *table,
						   const struct tc_line *line)
{
	return line->caller ? &tc_lines(table)[line->caller] : NULL;
}

/* The path that the compiler was given, which may be relative. */
static inline const char *tc_line_given_file(const struct tc_line_table *table,
					     const struct tc_line *line)
{
	return tc_line_texts(table) + line->file;
}

/* The whole path, if the compiler's folder is known. */
static inline const char *tc_line_file(const struct tc_line_table *table,
				       const struct tc_line *line)
{
	const char *texts = tc_line_texts(table);
	u32 start = line->file;

	while (start && texts[start - 1] && line->file - start < TC_MAX_FOLDER_LENGTH)
		start--;
	return texts + start;
}

static inline const char *tc_line_function(const struct tc_line_table *table,
					   const struct tc_line *line)
{
	return tc_line_texts(table) + line->function;
}
