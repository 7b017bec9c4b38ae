/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An object's symbols, sorted by name and then by address, in a form that can be cached as it is.
 */
#pragma once

#include "base/buffer.h"
#include "translator/files/cache.h"
#include "translator/object/elf/file.h"

enum symbol_flag {
	SYMBOL_IS_CODE = 1 << 0,
	SYMBOL_IS_GLOBAL = 1 << 1,
	SYMBOL_IS_IFUNC = 1 << 2,
	SYMBOL_IS_ALIAS = 1 << 3, /* another name for its address is to be preferred */
	SYMBOL_HAS_NO_FTRACE = 1 << 4,
	SYMBOL_IS_OLD_VERSION = 1 << 5,
	SYMBOL_IS_FREED = 1 << 6,	/* the kernel's init code */
	SYMBOL_IS_BLACKLISTED = 1 << 7, /* by kprobes */
	SYMBOL_IS_WEAK = 1 << 8,
};

struct symbol {
	u32 name, version; /* offsets into the names */
	struct object_address address;
	u32 size; /* 0 if unknown */
	u32 flags;
};

/* Zeroed means empty. Add to it and then sort it, or load it. */
struct symbols {
	VEC(struct symbol) all;
	struct buffer names;
	VEC(struct symbol *) code;	/* by address; made on demand */
	u32 scans;			/* that were made for want of that */
	struct cache_entry cache_entry; /* if it is mapped, all and names lie in it */
};

/* With nm's letter for its type. */
void symbols_add_listed(struct symbols *symbols, const char *name, struct object_address address,
			char type);
void symbols_add_file(struct symbols *symbols, struct elf_file *file);
void symbols_sort(struct symbols *symbols);
void symbols_release(struct symbols *symbols);

/* As cache_entry_map() and cache_entry_save(). */
bool symbols_load(struct symbols *symbols, const char *path);
void symbols_save(const struct symbols *symbols, const char *path);

static inline const char *symbol_name(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbols->names.data + symbol->name;
}

static inline const char *symbol_version(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbols->names.data + symbol->version;
}

struct symbol_range {
	struct symbol *items;
	size_t count;
};

/* Both are for VEC_FOR_EACH(). */
struct symbol_range symbols_starting(const struct symbols *symbols, const char *prefix,
				     size_t length);
struct symbol_range symbols_named(const struct symbols *symbols, const char *name);
/* The function that holds address, by its preferred name; or NULL. */
const struct symbol *symbols_function_at(struct symbols *symbols, struct object_address address);
/* The same, if it starts there. */
const struct symbol *symbols_function_starting(struct symbols *symbols,
					       struct object_address address);

typedef VEC(const struct symbol *) symbol_list;

/* All names of the function that starts at address; to be freed. */
symbol_list symbols_code_at(struct symbols *symbols, struct object_address address);
/* Adds flags to the functions that start at none of the sites, or just before one. Sorts sites. */
void symbols_flag_others(struct symbols *symbols, u32 *sites, size_t count, u32 flags);

/* What the compiler has made of a function, as told by a suffix such as ".isra.0". */
enum symbol_variant {
	VARIANT_PLAIN,
	VARIANT_CLONE, /* the whole function, with other parameters */
	VARIANT_TAIL,  /* called by the function itself, or to resume it */
	VARIANT_COLD,  /* jumped to, never called */
};

/* ret_length is that of the name in the source. */
enum symbol_variant symbol_variant(const char *name, size_t *ret_length);
