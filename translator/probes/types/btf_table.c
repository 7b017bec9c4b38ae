// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/types/btf_table.h"

#include "base/cleanup.h"
#include "translator/probes/types/btf_sections.h"

#define CACHE_FORMAT 0x3130465442435454ULL /* changes with the layout */

/*
 * It is followed by the offsets of the types, the slots of a hash table, the types and the names.
 */
struct btf_table_header {
	u32 first_id, type_count;
	u32 slot_count; /* a power of two; each holds an id, or 0 */
	u32 types_size, names_size;
};

static void view(struct btf_table *table, const void *data, const struct btf_table *base)
{
	const struct btf_table_header *header = data;

	table->base = base;
	table->header = header;
	table->first_id = header->first_id;
	table->end_id = header->first_id + header->type_count;
	table->offsets = (const u32 *)(header + 1);
	table->slots = table->offsets + header->type_count;
	table->types = (const char *)(table->slots + header->slot_count);
	table->names = table->types + header->types_size;
}

const struct btf_type *btf_table_type(const struct btf_table *table, u32 id)
{
	static const struct btf_type void_type;

	if (id < table->first_id && table->base)
		return btf_table_type(table->base, id);
	if (id < table->first_id || id >= table->end_id)
		return &void_type;
	return (const struct btf_type *)(table->types + table->offsets[id - table->first_id]);
}

const char *btf_table_name(const struct btf_table *table, u32 offset)
{
	u32 first = table->base ? table->base->header->names_size : 0;

	if (offset < first)
		return btf_table_name(table->base, offset);
	offset -= first;
	return offset < table->header->names_size && table->names[offset] ? table->names + offset :
									    NULL;
}

/* The slot that holds the type, or else the empty one where it belongs. */
static u32 slot_of(const struct btf_table *table, u32 kind, const char *name)
{
	u32 slot = kind;

	for (const char *at = name; *at; at++)
		slot = (slot ^ (u8)*at) * 16777619;
	for (;; slot++) {
		slot &= table->header->slot_count - 1;

		const struct btf_type *type = btf_table_type(table, table->slots[slot]);
		if (!table->slots[slot] || (btf_kind(type) == kind &&
					    !strcmp(btf_table_name(table, type->name_off), name)))
			return slot;
	}
}

u32 btf_table_find(const struct btf_table *table, u32 kind, const char *name)
{
	u32 id = table->slots[slot_of(table, kind, name)];

	return id || !table->base ? id : btf_table_find(table->base, kind, name);
}

const struct btf_type *btf_table_prototype(const struct btf_table *table, const char *function)
{
	const struct btf_type *type =
		btf_table_type(table, table->slots[slot_of(table, BTF_KIND_FUNC, function)]);

	type = btf_table_type(table, type->type);
	return btf_is_func_proto(type) ? type : NULL;
}

static void index_names(struct btf_table *table)
{
	u32 *slots = (u32 *)table->slots;

	for (u32 id = table->first_id; id < table->end_id; id++) {
		const struct btf_type *type = btf_table_type(table, id);
		const char *name = btf_table_name(table, type->name_off);

		if (name) {
			u32 slot = slot_of(table, btf_kind(type), name);

			slots[slot] = slots[slot] ?: id;
		}
	}
}

bool btf_table_build(struct btf_table *table, const void *raw, size_t size,
		     const struct btf_table *base, const char *cache_path)
{
	AUTO(btf_sections_release) struct btf_sections sections = { 0 };

	if (!btf_sections_find(&sections, raw, size))
		return false;

	struct btf_table_header header = { base ? base->end_id : 1, sections.offsets.count, 1,
					   sections.types_size, sections.names_size };
	while (header.slot_count <= header.type_count)
		header.slot_count *= 2;
	buffer_add(&table->built, &header, sizeof(header));
	buffer_add(&table->built, sections.offsets.items, sizeof(u32) * header.type_count);
	buffer_extend(&table->built, sizeof(u32) * header.slot_count);
	buffer_add(&table->built, sections.types, sections.types_size);
	buffer_add(&table->built, sections.names, sections.names_size);
	view(table, table->built.data, base);
	index_names(table);
	cache_entry_save(AT_FDCWD, cache_path, CACHE_FORMAT, &table->built);
	return true;
}

bool btf_table_load(struct btf_table *table, const struct btf_table *base, const char *cache_path)
{
	if (!cache_entry_map(AT_FDCWD, cache_path, CACHE_FORMAT, &table->cache_entry))
		return false;
	view(table, table->cache_entry.data, base);
	return true;
}

void btf_table_release(struct btf_table *table)
{
	buffer_release(&table->built);
	cache_entry_unmap(&table->cache_entry);
}
