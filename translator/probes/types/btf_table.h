/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * BTF with an index by id and by name, in a form that can be cached as it is. Indexing the kernel's
 * again at each start would cost more than all the rest of a translation.
 */
#pragma once

#include "translator/files/cache.h"
#include "translator/probes/types/btf_format.h"

struct btf_table {
	const struct btf_table *base; /* a module's refers to the kernel's types and names */
	u32 first_id, end_id;	      /* of its own types */

	const struct btf_table_header *header;
	const u32 *offsets, *slots;
	const char *types, *names;
	struct buffer built;
	struct cache_entry cache_entry;
};

/* False if raw is not BTF. */
bool btf_table_build(struct btf_table *table, const void *raw, size_t size,
		     const struct btf_table *base, const char *cache_path);
bool btf_table_load(struct btf_table *table, const struct btf_table *base, const char *cache_path);
void btf_table_release(struct btf_table *table);

/* An id that does not exist gives void. */
const struct btf_type *btf_table_type(const struct btf_table *table, u32 id);
/* NULL for no name. */
const char *btf_table_name(const struct btf_table *table, u32 offset);
/* The id of the first BTF_KIND_* of that name, a module's own before the kernel's; or 0. */
u32 btf_table_find(const struct btf_table *table, u32 kind, const char *name);
/* The prototype of one of the table's own functions, or NULL. */
const struct btf_type *btf_table_prototype(const struct btf_table *table, const char *function);
