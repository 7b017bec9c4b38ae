// SPDX-License-Identifier: GPL-2.0-or-later
/* .dwp files, as in section 7.3.5 of DWARF 5, and in the version 2 that goes with DWARF 4. */
#include "translator/object/elf/cursor.h"
#include "translator/object/elf/split_dwarf.h"

#define OFFSET_SIZE 4ULL
#define STR_OFFSETS_HEADER_SIZE 8
#define MAX_STRINGS_SIZE (1U << 30)

const char *const dwo_section_names[DWO_SECTION_COUNT] = {
	[DWO_INFO] = ".debug_info.dwo",
	[DWO_TYPES] = ".debug_types.dwo",
	[DWO_ABBREV] = ".debug_abbrev.dwo",
	[DWO_LOC] = ".debug_loc.dwo",
	[DWO_LOCLISTS] = ".debug_loclists.dwo",
	[DWO_RNGLISTS] = ".debug_rnglists.dwo",
	[DWO_STR_OFFSETS] = ".debug_str_offsets.dwo",
	[DWO_STR] = ".debug_str.dwo",
};

/* A failed cursor if there is none. */
static struct cursor contents_of(struct elf_file *package, const char *name)
{
	Elf_Scn *section = elf_file_section(package, name);
	struct cursor none = cursor_over("", 0);
	Elf_Data *data;

	if (section && !elf_file_section_data(package, section, &data, NULL))
		return cursor_over(data->d_buf, data->d_size);
	cursor_fail(&none);
	return none;
}

static u64 entry_at(struct cursor table, u64 index, u32 size)
{
	cursor_take(&table, index * size);
	return cursor_unsigned(&table, size);
}

/* Rows count from 1; 0 if there is none. */
static u32 find_row(struct cursor ids, struct cursor rows, u64 id)
{
	u64 slots = cursor_left(&ids) / sizeof(u64), slot = id;

	for (u64 tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
		u32 row = entry_at(rows, slot & (slots - 1), sizeof(u32));

		if (!row || entry_at(ids, slot & (slots - 1), sizeof(u64)) == id)
			return row;
	}
	return 0;
}

/* DWO_SECTION_COUNT for those that are of no use. */
static enum dwo_section section_of_column(u32 version, u32 kind)
{
	switch (kind) {
	case 1:
		return DWO_INFO;
	case 3:
		return DWO_ABBREV;
	case 5:
		return version == 5 ? DWO_LOCLISTS : DWO_LOC;
	case 6:
		return DWO_STR_OFFSETS;
	case 8:
		return version == 5 ? DWO_RNGLISTS : DWO_SECTION_COUNT;
	default:
		return DWO_SECTION_COUNT;
	}
}

/* All units share one section of strings. This one gets its own, and new offsets. */
static bool extract_strings(struct elf_file *package, u32 version, struct buffer *offsets,
			    struct buffer *strings)
{
	struct cursor all = contents_of(package, dwo_section_names[DWO_STR]);

	for (size_t at = version == 5 ? STR_OFFSETS_HEADER_SIZE : 0;
	     at + OFFSET_SIZE <= offsets->size; at += OFFSET_SIZE) {
		struct cursor cursor = all;
		u32 old, new = strings->size;

		memcpy(&old, offsets->data + at, OFFSET_SIZE);
		memcpy(offsets->data + at, &new, OFFSET_SIZE);
		cursor_take(&cursor, old);

		const char *text = cursor_string(&cursor);
		if (cursor.has_failed || strings->size > MAX_STRINGS_SIZE)
			return false;
		buffer_add(strings, text, strlen(text) + 1);
	}
	return true;
}

bool dwarf_package_extract(struct elf_file *package, u64 id, struct buffer to[DWO_SECTION_COUNT])
{
	struct cursor index = contents_of(package, ".debug_cu_index");
	u32 version = cursor_unsigned(&index, 4);
	u64 columns = cursor_unsigned(&index, 4), units = cursor_unsigned(&index, 4);
	u64 slots = cursor_unsigned(&index, 4);
	struct cursor ids = cursor_take(&index, slots * sizeof(u64));
	struct cursor rows = cursor_take(&index, slots * sizeof(u32));
	struct cursor kinds = cursor_take(&index, columns * OFFSET_SIZE);
	struct cursor offsets = cursor_take(&index, units * columns * OFFSET_SIZE);
	struct cursor sizes = cursor_take(&index, units * columns * OFFSET_SIZE);
	u32 row = find_row(ids, rows, id);

	if (index.has_failed || (version != 2 && version != 5) || !row || row > units)
		return false;
	for (u64 column = 0; column < columns; column++) {
		enum dwo_section section =
			section_of_column(version, entry_at(kinds, column, OFFSET_SIZE));
		u64 cell = (row - 1) * columns + column, size = entry_at(sizes, cell, OFFSET_SIZE);

		if (section == DWO_SECTION_COUNT || !size)
			continue;

		struct cursor all = contents_of(package, dwo_section_names[section]);
		cursor_take(&all, entry_at(offsets, cell, OFFSET_SIZE));

		struct cursor part = cursor_take(&all, size);
		if (all.has_failed || to[section].size)
			return false;
		buffer_add(&to[section], part.at, size);
	}
	return extract_strings(package, version, &to[DWO_STR_OFFSETS], &to[DWO_STR]);
}
