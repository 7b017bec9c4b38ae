// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/relocations.h"

#include "translator/probes/binary/machine.h"

struct relocations {
	VEC(struct relocation) all; /* by address */
};

static bool read_entry(Elf_Data *data, u32 section_type, int index, GElf_Rela *ret)
{
	GElf_Rel plain;

	if (section_type == SHT_RELA)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

static void read_section(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
	enum tc_machine machine = binary->file->machine;
	u32 ifunc_type = machine == TC_MACHINE_ARM64 ? R_AARCH64_IRELATIVE :
			 machine == TC_MACHINE_I386  ? R_386_IRELATIVE :
						       R_X86_64_IRELATIVE;
	Elf *elf = binary->file->elf;
	Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
	Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(symbol_section, NULL);
	GElf_Shdr symbols_header = { 0 };
	GElf_Rela entry;
	GElf_Sym symbol;

	gelf_getshdr(symbol_section, &symbols_header);
	for (int i = 0; read_entry(data, header->sh_type, i, &entry); i++) {
		int index = (int)GELF_R_SYM(entry.r_info);
		const char *name = index && gelf_getsym(symbols, index, &symbol) ?
					   elf_strptr(elf, symbols_header.sh_link, symbol.st_name) :
					   NULL;

		VEC_PUSH_IN(&binary->probes->arena, &binary->relocations->all,
			    { .address = LINK_ADDRESS(entry.r_offset),
			      .symbol = name && *name ? name : NULL,
			      .is_ifunc = GELF_R_TYPE(entry.r_info) == ifunc_type,
			      .is_foreign_function = name && !symbol.st_shndx &&
						     GELF_ST_TYPE(symbol.st_info) == STT_FUNC,
			      .has_addend = header->sh_type == SHT_RELA,
			      .addend = LINK_ADDRESS(entry.r_addend) });
	}
}

static int compare_addresses(const void *first, const void *second)
{
	const struct relocation *a = first, *b = second;

	return (a->address.value > b->address.value) - (a->address.value < b->address.value);
}

static void read_all(struct binary *binary)
{
	struct relocations *relocations = ARENA_NEW(&binary->probes->arena, struct relocations);
	GElf_Shdr header;

	binary->relocations = relocations;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->file->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			read_section(binary, section, &header);
	}
	if (relocations->all.count)
		qsort(relocations->all.items, relocations->all.count, sizeof(struct relocation),
		      compare_addresses);
}

const struct relocation *relocation_at(struct binary *binary, struct link_address address)
{
	const struct relocation key = { .address = address };

	if (!binary->relocations)
		read_all(binary);
	if (!binary->relocations->all.count)
		return NULL;
	return bsearch(&key, binary->relocations->all.items, binary->relocations->all.count,
		       sizeof(key), compare_addresses);
}

bool relocated_pointer(struct binary *binary, struct object_address address,
		       struct object_address *ret)
{
	const struct relocation *relocation =
		relocation_at(binary, address_to_link(binary->file->link_base, address));
	u8 size = binary_abi(binary)->word_size;
	const u8 *word = binary_bytes_at(binary, address, size);
	struct link_address value = { 0 };

	if (relocation && relocation->symbol)
		return false;
	if (relocation && relocation->has_addend)
		value = relocation->addend;
	else if (word)
		memcpy(&value.value, word, size);
	return value.value && elf_file_relative(binary->file, value, ret);
}
