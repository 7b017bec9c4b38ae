/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The symbol table: one name for each object-relative address that lies in a symbol.
 *
 *	struct tc_symbol_table
 *	struct tc_symbol symbols[count]		ascending by start
 *	char names[names_size]			ends with a NUL
 *
 * Names are demangled and carry no version. They are foreign text: any byte but NUL may occur.
 * Lookups in a checked table are safe in any context.
 */
#pragma once

#include "runtime/platform.h"

#define TC_SYMBOLS_MAGIC 0x314d5953 /* "SYM1" */

struct tc_symbol {
	u32 start; /* where this entry takes over: address, or the end of a symbol nested in it */
	u32 address, size;
	u32 name; /* an offset in names */
};

struct tc_symbol_table {
	u32 magic;
	u32 count;
	u32 names_size;
	u32 reserved;
	struct tc_symbol symbols[];
};

static_assert(sizeof(struct tc_symbol) == 16 && sizeof(struct tc_symbol_table) == 16,
	      "fixed format");

/* Returns NULL if lookups in these size bytes are safe, and else what is wrong. */
const char *tc_symbol_table_check(const void *data, size_t size);

/* The symbol that holds address, or NULL. table may be NULL. */
const struct tc_symbol *tc_symbol_find(const struct tc_symbol_table *table, u32 address);

/* The distance to the next symbol, which SystemTap takes for the size. */
static inline u32 tc_symbol_reach(const struct tc_symbol_table *table,
				  const struct tc_symbol *symbol)
{
	const struct tc_symbol *next = symbol + 1;

	if (next == table->symbols + table->count || next->address <= symbol->address)
		return symbol->size;
	return next->address - symbol->address;
}

static inline const char *tc_symbol_name(const struct tc_symbol_table *table,
					 const struct tc_symbol *symbol)
{
	return (const char *)(table->symbols + table->count) + symbol->name;
}
