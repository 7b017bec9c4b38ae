// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/entries.h"

#include <dwarf.h>

#define LENGTH_IS_64_BIT 0xffffffffU
#define ENCODING_FORMAT 0x0f
/* Known augmentations are a few letters; the limit bounds the work on overlapping CIEs. */
#define MAX_AUGMENTATION 16

static unsigned int word_size(const struct cfi_section *section)
{
	return tc_machine_registers(section->file->machine).word_size;
}

static u64 offset_of(const struct cfi_section *section, const struct cursor *cursor)
{
	return cursor->at - section->contents.at;
}

static u64 read_number(const struct cfi_section *section, struct cursor *cursor, u8 encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_unsigned(cursor, word_size(section));
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return cursor_signed(cursor, 2);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return cursor_signed(cursor, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_unsigned(cursor, 8);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

struct link_address cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
				     u8 encoding)
{
	u64 here = section->address.value + offset_of(section, cursor);
	u64 value = read_number(section, cursor, encoding);

	if ((encoding & ~ENCODING_FORMAT) == DW_EH_PE_pcrel)
		value += here;
	else if (encoding & ~ENCODING_FORMAT)
		cursor_fail(cursor);
	return LINK_ADDRESS(word_size(section) == 4 ? (u32)value : value);
}

struct entry {
	struct cursor body;
	bool is_empty, is_cie;
	u64 cie_offset;
};

static struct entry take_entry(const struct cfi_section *section, struct cursor *rest)
{
	u64 length = cursor_unsigned(rest, 4);
	bool is_wide = length == LENGTH_IS_64_BIT;
	struct entry entry = {};

	if (is_wide)
		length = cursor_unsigned(rest, 8);
	entry.body = cursor_take(rest, length);
	entry.is_empty = !length;

	u64 here = offset_of(section, &entry.body);
	u64 id = cursor_unsigned(&entry.body, is_wide ? 8 : 4);
	if (section->is_eh_frame) {
		entry.is_cie = id == 0;
		entry.cie_offset = here - id;
	} else {
		entry.is_cie = id == (is_wide ? U64_MAX : U32_MAX);
		entry.cie_offset = id;
	}
	return entry;
}

static bool read_augmentation(struct cie *cie, const char *letters, struct cursor *body)
{
	if (!strcmp(letters, "") || !strcmp(letters, "S")) {
		cie->is_signal_frame = *letters;
		return true;
	}
	if (*letters++ != 'z')
		return false;

	struct cursor data = cursor_take(body, cursor_uleb(body));
	cie->has_augmentation_data = true;
	cie->has_lsda = strchr(letters, 'L');
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_unsigned(&data, 1);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters == 'L')
			cie->lsda_encoding = cursor_unsigned(&data, 1);
		else if (*letters == 'P')
			read_number(cie->section, &data, cursor_unsigned(&data, 1));
		else if (*letters != 'B' && *letters != 'G') /* arm64's key and memory tags */
			return false;
	}
	return !data.has_failed;
}

static bool read_cie(struct cie *cie)
{
	struct cursor rest = cie->section->contents;

	cursor_take(&rest, cie->offset);
	struct entry entry = take_entry(cie->section, &rest);
	struct cursor *body = &entry.body;
	u8 version = cursor_unsigned(body, 1);

	if (!entry.is_cie || (version != 1 && version != 3 && version != 4) ||
	    !memchr(body->at, '\0', min_t(size_t, cursor_left(body), MAX_AUGMENTATION)))
		return false;

	const char *augmentation = cursor_string(body);
	if (version == 4 &&
	    (cursor_unsigned(body, 1) != word_size(cie->section) || cursor_unsigned(body, 1)))
		return false;
	cie->code_alignment = cursor_uleb(body);
	cie->data_alignment = cursor_sleb(body);
	cie->return_column = version == 1 ? cursor_unsigned(body, 1) : cursor_uleb(body);
	if (!read_augmentation(cie, augmentation, body))
		return false;
	cie->instructions = *body;
	return !body->has_failed;
}

static const struct cie *cie_at(struct cfi_section *section, u64 offset)
{
	struct cie *cie = section->last_cie;

	if (!cie || cie->offset != offset)
		cie = table_get(&section->cies, &offset, sizeof(offset));
	if (!cie) {
		cie = NEW(struct cie);
		cie->section = section;
		cie->offset = offset;
		cie->is_sound = read_cie(cie);
		table_put(&section->cies, &offset, sizeof(offset), cie);
	}
	section->last_cie = cie;
	return cie->is_sound ? cie : NULL;
}

static struct link_address read_lsda(const struct cie *cie, struct cursor data)
{
	struct cursor raw = data;

	if (!cie->has_lsda || !read_number(cie->section, &raw, cie->lsda_encoding))
		return LINK_ADDRESS(0);
	return cfi_read_pointer(cie->section, &data, cie->lsda_encoding);
}

static bool read_fde(struct cfi_section *section, struct entry *entry, struct fde *fde)
{
	struct cursor *body = &entry->body;

	fde->cie = body->has_failed ? NULL : cie_at(section, entry->cie_offset);
	if (!fde->cie)
		return false;

	fde->start = cfi_read_pointer(section, body, fde->cie->pointer_encoding);
	fde->size = read_number(section, body, fde->cie->pointer_encoding);
	fde->lsda = fde->cie->has_augmentation_data ?
			    read_lsda(fde->cie, cursor_take(body, cursor_uleb(body))) :
			    LINK_ADDRESS(0);
	fde->instructions = *body;
	return !body->has_failed;
}

/* An empty entry ends .eh_frame for libgcc, but linkers have left entries after one. */
bool cfi_next_fde(struct cfi_section *section, struct cursor *rest, struct fde *ret)
{
	while (cursor_left(rest)) {
		struct entry entry = take_entry(section, rest);

		if (entry.is_empty && section->ends_at_empty_entry)
			break;
		if (entry.is_empty || (entry.is_cie && !entry.body.has_failed))
			continue;
		if (read_fde(section, &entry, ret))
			return true;
		section->malformed++;
	}
	return false;
}

/* Without section headers, only .eh_frame_hdr tells where .eh_frame begins. */
static bool find_by_segments(struct cfi_section *section)
{
	const struct elf_file *file = section->file;
	struct object_address address;
	GElf_Phdr header;
	size_t size = 0;
	u64 offset;
	int i = 0;

	do {
		if (!gelf_getphdr(file->elf, i++, &header))
			return false;
	} while (header.p_type != PT_GNU_EH_FRAME);

	const char *contents = elf_rawfile(file->elf, &size);
	if (!contents || header.p_offset > size)
		return false;
	section->contents = cursor_over(contents + header.p_offset, size - header.p_offset);
	section->address = LINK_ADDRESS(header.p_vaddr);

	struct cursor cursor = section->contents;
	u8 version = cursor_unsigned(&cursor, 1), encoding = cursor_unsigned(&cursor, 1);
	cursor_take(&cursor, 2);
	section->address = cfi_read_pointer(section, &cursor, encoding);
	if (version != 1 || cursor.has_failed ||
	    !elf_file_relative(file, section->address, &address) ||
	    !elf_file_offset(file, address, &offset) || offset > size)
		return false;

	const struct tc_segment *segment =
		tc_segment_find(file->segments, file->segment_count, offset);
	if (segment)
		size = min_t(u64, size, segment->start + segment->size);
	section->contents = cursor_over(contents + offset, size - offset);
	section->ends_at_empty_entry = true;
	return true;
}

int cfi_section_open(struct elf_file *file, const char *name, struct cfi_section *ret,
		     struct error *error)
{
	Elf_Scn *found = elf_file_section(file, name);
	Elf_Data *data;

	*ret = (struct cfi_section){ .file = file, .is_eh_frame = !strcmp(name, ".eh_frame") };
	if (!found)
		return ret->is_eh_frame && find_by_segments(ret) ? 0 : -ENOENT;
	if (elf_file_section_data(file, found, &data, error))
		return -EBADMSG;
	ret->contents = cursor_over(data->d_buf, data->d_size);
	ret->address = elf_file_section_address(file, found);
	return 0;
}

void cfi_section_release(struct cfi_section *section)
{
	table_release(&section->cies, free);
}
