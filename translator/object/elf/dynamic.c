// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/dynamic.h"

#include "translator/object/elf/cursor.h"

static bool offset_of(const struct elf_file *file, u64 address, u64 *ret)
{
	struct object_address relative;

	return address && elf_file_relative(file, LINK_ADDRESS(address), &relative) &&
	       elf_file_offset(file, relative, ret) && *ret < file->size;
}

static Elf_Data *data_at(const struct elf_file *file, u64 address, u64 size, Elf_Type type)
{
	u64 offset;

	if (!size || !offset_of(file, address, &offset))
		return NULL;
	return elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type);
}

/* From address to the end of the file. */
static struct cursor bytes_at(const struct elf_file *file, u64 address)
{
	size_t size = 0;
	const char *contents = elf_rawfile(file->elf, &size);
	u64 offset;

	if (!contents || !offset_of(file, address, &offset) || offset > size)
		return cursor_over("", 0);
	return cursor_over(contents + offset, size - offset);
}

u64 elf_dynamic_value(const struct elf_file *file, s64 tag)
{
	Elf_Data *entries = NULL;
	GElf_Phdr header;
	GElf_Dyn entry;

	for (int i = 0; !entries && gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_DYNAMIC)
			entries = data_at(file, header.p_vaddr, header.p_filesz, ELF_T_DYN);
	for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

/* The last symbol ends the chain of the highest bucket, and has the low bit of its hash set. */
static u64 count_by_gnu_hash(const struct elf_file *file, struct cursor hash)
{
	u64 bucket_count = cursor_unsigned(&hash, 4), first = cursor_unsigned(&hash, 4);
	u64 filter_words = cursor_unsigned(&hash, 4), last = 0;

	cursor_take(&hash, 4 + filter_words * tc_machine_registers(file->machine).word_size);
	for (struct cursor buckets = cursor_take(&hash, 4 * bucket_count); cursor_left(&buckets);) {
		u64 start = cursor_unsigned(&buckets, 4);

		last = max_t(u64, last, start);
	}
	if (last < first)
		return first;

	cursor_take(&hash, 4 * (last - first));
	while (!(cursor_unsigned(&hash, 4) & 1) && !hash.has_failed)
		last++;
	return hash.has_failed ? 0 : last + 1;
}

/* Nothing states it but the hash tables. */
static u64 symbol_count(const struct elf_file *file)
{
	struct cursor hash = bytes_at(file, elf_dynamic_value(file, DT_HASH));

	cursor_take(&hash, 4);
	return cursor_unsigned(&hash, 4) ?:
					   count_by_gnu_hash(file,
							     bytes_at(file, elf_dynamic_value(file, DT_GNU_HASH)));
}

bool elf_dynamic_symtab(const struct elf_file *file, struct elf_symtab *ret)
{
	if (file->section_count)
		return false;

	u64 count = symbol_count(file);
	*ret = (struct elf_symtab){
		.entries = data_at(file, elf_dynamic_value(file, DT_SYMTAB),
				   gelf_fsize(file->elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM),
		.names = data_at(file, elf_dynamic_value(file, DT_STRTAB),
				 elf_dynamic_value(file, DT_STRSZ), ELF_T_BYTE),
		.count = count,
	};
	return ret->entries && ret->names && !((char *)ret->names->d_buf)[ret->names->d_size - 1];
}
